#include "ui/places/place_tree.h"

#include "core/io/file_system.h"
#include "core/io/text.h"
#include "core/layouts/folder_layout.h"
#include "core/remote/hosts.h"
#include "core/remote/locations.h"
#include "core/remote/look_again.h"
#include "ui/addresses.h"
#include "ui/look.h"
#include "ui/theme/icons.h"

#include <QContextMenuEvent>
#include <QDir>
#include <QMenu>
#include <QPainter>
#include <QStyledItemDelegate>
#include <QTreeWidgetItemIterator>

#include <algorithm>
#include <chrono>
#include <span>
#include <utility>

namespace ckptview::ui {

namespace {

constexpr int kPlacePathRole = Qt::UserRole;
constexpr int kPlaceKindRole = Qt::UserRole + 1;
constexpr int kPlaceFiguresRole = Qt::UserRole + 2;
constexpr int kPlaceLoadedRole = Qt::UserRole + 3;
constexpr int kPlaceHostRole = Qt::UserRole + 4;
constexpr int kPlaceCommandRole = Qt::UserRole + 5;
constexpr int kPlaceBytesRole = Qt::UserRole + 6;
constexpr std::size_t kMostPlaceRows = 1000;

QString pathOfItem(const QTreeWidgetItem* item)
{
    return item->data(0, kPlacePathRole).toString();
}

bool isFolderItem(const QTreeWidgetItem* item)
{
    return item->data(0, kPlaceKindRole).toInt() == static_cast<int>(PlaceEntry::Kind::Folder);
}

void showFigures(QTreeWidgetItem* item, const PlaceEntry& entry)
{
    const auto size = humanBytes(entry.sizeBytes);
    const bool isFolder = entry.kind == PlaceEntry::Kind::Folder;
    const auto count =
        isFolder && entry.runs > 0 ? counted(entry.runs, "run") : withCommas(entry.checkpoints);
    item->setData(0, kPlaceFiguresRole,
        qs(entry.checkpoints == 0                            ? ""
                : entry.kind == PlaceEntry::Kind::Checkpoint ? size
                                                             : count + " · " + size));
    const auto inWords =
        entry.checkpoints == 0 ? "" : counted(entry.checkpoints, "checkpoint") + ", " + size + " on disk";
    item->setToolTip(0, asTooltip(oneLine(entry.path) + (inWords.empty() ? "" : "\n" + qs(inWords))));
    item->setData(0, Qt::AccessibleDescriptionRole, qs(inWords));
    item->setData(
        0, kPlaceBytesRole, QVariantList{qulonglong{entry.checkpoints}, qulonglong{entry.sizeBytes}});
}

QTreeWidgetItem* remarkItem(const QString& text)
{
    auto* item = new QTreeWidgetItem({text});
    item->setFlags(Qt::NoItemFlags);
    item->setToolTip(0, asTooltip(text));
    return item;
}

/// A row that acts like a button. `command` is "reload", or one for the host.
QTreeWidgetItem* commandItem(const QString& text, const QString& command)
{
    auto* item = new QTreeWidgetItem({text});
    item->setData(0, kPlaceCommandRole, command);
    item->setFont(0, fontOf(Type::Strong));
    return item;
}

/// A place may be a checkpoint itself: a web server's file, or a model's folder.
std::vector<PlaceEntry> entriesOfPlace(const std::string& path)
{
    const auto location = locationOf(path);
    if (const auto entry = location.stat(); entry && entry->isFile()) {
        return {{PlaceEntry::Kind::Checkpoint, fileNameOf(path), path, 1, entry->version.sizeBytes}};
    }
    auto entries = browseFolder(path);
    if (std::ranges::count(entries, PlaceEntry::Kind::Checkpoint, &PlaceEntry::kind) == 0
        && layoutOf(Listing(location))) {
        entries.insert(entries.begin(), {PlaceEntry::Kind::Checkpoint, fileNameOf(path), path});
    }
    return entries;
}

/// Keeps the right end of a row for its status and its figures.
class PlaceDelegate final : public QStyledItemDelegate {
public:
    PlaceDelegate(QObject* parent, const std::map<QString, Mark>& statuses)
        : QStyledItemDelegate(parent)
        , m_statuses(statuses)
    {
    }

    QSize sizeHint(const QStyleOptionViewItem& /*option*/, const QModelIndex& /*index*/) const override
    {
        return {px(100), px(kRowHeight)};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override
    {
        const auto font = fontOf(Type::Caption);
        auto figures = index.data(kPlaceFiguresRole).toString();
        // The name matters more than the size, which the tooltip has too.
        if (option.fontMetrics.horizontalAdvance(index.data().toString() + figures) + px(48)
            > option.rect.width()) {
            figures = figures.section(" · ", 0, 0);
        }
        const auto status = m_statuses.find(index.data(kPlacePathRole).toString());
        const int figuresWidth =
            figures.isEmpty() ? 0 : QFontMetrics(font).horizontalAdvance(figures) + px(kGap);
        const int statusWidth = status == m_statuses.end() ? 0 : px(kIconSize + 2);
        if (option.state.testFlag(QStyle::State_Selected)) {
            painter->fillRect(option.rect, colours().selection);
        }
        auto name = option;
        name.rect.adjust(0, 0, -figuresWidth - statusWidth, 0);
        // A sentence says most at its start.
        name.textElideMode = index.data(kPlacePathRole).isValid() ? option.textElideMode : Qt::ElideRight;
        QStyledItemDelegate::paint(painter, name, index);
        painter->save();
        painter->setFont(font);
        painter->setPen(colours().faint);
        painter->drawText(option.rect.adjusted(0, 0, -px(6), 0), Qt::AlignRight | Qt::AlignVCenter, figures);
        if (status != m_statuses.end()) {
            paintMark(*painter,
                QRectF(name.rect.right(), option.rect.center().y() + 1 - px(kIconSize) / 2.0, px(kIconSize),
                    px(kIconSize)),
                status->second);
        }
        painter->restore();
    }

private:
    const std::map<QString, Mark>& m_statuses;
};

} // namespace

PlaceTree::PlaceTree()
{
    setHeaderHidden(true);
    setFrameShape(NoFrame);
    setUniformRowHeights(true);
    setIndentation(px(12));
    setTextElideMode(Qt::ElideMiddle);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    setExpandsOnDoubleClick(false);
    setItemDelegate(new PlaceDelegate(this, m_statuses));
    viewport()->setAutoFillBackground(false);
    connect(this, &QTreeWidget::itemExpanded, this, &PlaceTree::load);
    // Folding a folder is the way to cancel a server's listing.
    connect(this, &QTreeWidget::itemCollapsed, this, [this](QTreeWidgetItem* item) {
        if (const auto path = pathOfItem(item);
            isAddress(path) && isLoading(item) && m_jobs.count(path) == 1) {
            m_jobs.erase(path);
            item->setData(0, kPlaceLoadedRole, false);
        }
    });
    connect(this, &QTreeWidget::itemPressed, this, [this] { m_hasJustTicked = false; });
    connect(this, &QTreeWidget::itemClicked, this, [this](QTreeWidgetItem* item) {
        if (!std::exchange(m_hasJustTicked, false)) {
            choose(item);
        }
    });
    connect(this, &QTreeWidget::itemChanged, this, [this](QTreeWidgetItem* item) {
        if (const bool isTicked = item->checkState(0) == Qt::Checked;
            item->data(0, Qt::CheckStateRole).isValid() && isTicked != m_ticked.contains(pathOfItem(item))) {
            m_hasJustTicked = true;
            Q_EMIT tickChanged(pathOfItem(item), isTicked);
        }
    });
}

QTreeWidgetItem* PlaceTree::itemOf(const PlaceEntry& entry) const
{
    auto* item = new QTreeWidgetItem({oneLine(entry.name)});
    item->setData(0, kPlacePathRole, fromPath(entry.path));
    item->setData(0, kPlaceKindRole, static_cast<int>(entry.kind));
    if (entry.kind != PlaceEntry::Kind::Checkpoint) {
        item->setChildIndicatorPolicy(QTreeWidgetItem::ShowIndicator);
    }
    if (entry.kind == PlaceEntry::Kind::Folder) {
        item->setFont(0, fontOf(Type::Strong));
    } else {
        item->setCheckState(0, m_ticked.contains(fromPath(entry.path)) ? Qt::Checked : Qt::Unchecked);
    }
    showFigures(item, entry);
    return item;
}

void PlaceTree::addPlace(const QString& path, int row, bool opens)
{
    const auto host = sshHostOf(path);
    const auto name = path.startsWith("hf://") ? toPath(path.mid(5)) : fileNameOf(toPath(path));
    auto* item =
        itemOf({PlaceEntry::Kind::Folder, host.isEmpty() ? name : toPath(host) + ":" + name, toPath(path)});
    item->setIcon(0,
        glyphIcon(!host.isEmpty() ? Glyph::Host
                : isAddress(path) ? Glyph::Globe
                                  : Glyph::Folder));
    insertTopLevelItem(row, item);
    item->setExpanded(opens);
}

void PlaceTree::addHost(const QString& host)
{
    auto* item = itemOf({PlaceEntry::Kind::Folder, toPath(host), "ssh://" + toPath(host) + "/~"});
    item->setIcon(0, glyphIcon(Glyph::Host));
    item->setData(0, kPlaceHostRole, true);
    addTopLevelItem(item);
}

bool PlaceTree::isLoading(const QTreeWidgetItem* item) const
{
    const auto [first, end] = m_jobs.equal_range(pathOfItem(item));
    return item->childCount() == 1 && item->child(0)->flags() == Qt::NoItemFlags
        && std::any_of(first, end, [](const auto& job) { return job.second.isRunning(); });
}

void PlaceTree::noteFromHost(const QString& host, const QString& line)
{
    for (QTreeWidgetItemIterator item(this); *item != nullptr; ++item) {
        if (isLoading(*item) && sshHostOf(pathOfItem(*item)) == host) {
            (*item)->child(0)->setText(0, line);
            (*item)->child(0)->setToolTip(0, asTooltip(line));
        }
    }
}

void PlaceTree::leaveHost(const QString& host)
{
    for (QTreeWidgetItemIterator item(this); *item != nullptr; ++item) {
        if (isLoading(*item) && sshHostOf(pathOfItem(*item)) == host) {
            (*item)->setData(0, kPlaceLoadedRole, false);
            (*item)->setExpanded(false);
        }
    }
    std::erase_if(m_jobs, [&](const auto& job) { return sshHostOf(job.first) == host; });
}

void PlaceTree::retryHost(const QString& host)
{
    for (QTreeWidgetItemIterator item(this); *item != nullptr; ++item) {
        if ((*item)->data(0, kPlaceCommandRole) == "reload"
            && sshHostOf(pathOfItem((*item)->parent())) == host) {
            choose(*item);
        }
    }
}

std::vector<PlaceEntry> PlaceTree::listedOnServers()
{
    std::vector<PlaceEntry> entries;
    for (QTreeWidgetItemIterator item(this); *item != nullptr; ++item) {
        if (const auto path = pathOfItem(*item); isAddress(path) && !isFolderItem(*item)) {
            const auto figures = (*item)->data(0, kPlaceBytesRole).toList();
            entries.push_back({static_cast<PlaceEntry::Kind>((*item)->data(0, kPlaceKindRole).toInt()),
                toPath(path.section("://", 1)), toPath(path), figures.value(0).toULongLong(),
                figures.value(1).toULongLong()});
        }
    }
    return entries;
}

void PlaceTree::loadAgain(QTreeWidgetItem* item)
{
    lookAgainAt(toPath(pathOfItem(item)));
    item->setData(0, kPlaceLoadedRole, false);
    load(item);
}

void PlaceTree::showEntries(const std::vector<PlaceEntry>& entries)
{
    // These are paths, which differ at their ends.
    setTextElideMode(Qt::ElideLeft);
    clear();
    for (const auto& entry : std::span(entries).first(std::min(entries.size(), kMostPlaceRows))) {
        auto* item = itemOf(entry);
        item->setChildIndicatorPolicy(QTreeWidgetItem::DontShowIndicator);
        addTopLevelItem(item);
    }
    if (entries.empty() || entries.size() > kMostPlaceRows) {
        addTopLevelItem(remarkItem(entries.empty()
                ? "Nothing matches."
                : qs(withCommas(entries.size() - kMostPlaceRows) + " more; type more words.")));
    }
}

void PlaceTree::load(QTreeWidgetItem* item)
{
    if (item->data(0, kPlaceLoadedRole).toBool()) {
        return;
    }
    item->setData(0, kPlaceLoadedRole, true);
    qDeleteAll(item->takeChildren());
    item->addChild(remarkItem("Reading…"));
    // The item may be gone by the time that the answer comes.
    const QPersistentModelIndex index = indexFromItem(item);
    const auto fill = [this, index](const QList<QTreeWidgetItem*>& children) {
        if (auto* parent = itemFromIndex(index)) {
            qDeleteAll(parent->takeChildren());
            parent->addChildren(children);
            for (auto* child : children) {
                child->setExpanded(m_toOpen.removeAll(pathOfItem(child)) > 0);
            }
        } else {
            qDeleteAll(children);
        }
    };
    const auto list = [this, fill](const std::vector<PlaceEntry>& entries) {
        QList<QTreeWidgetItem*> children;
        for (const auto& entry : std::span(entries).first(std::min(entries.size(), kMostPlaceRows))) {
            children << itemOf(entry);
        }
        if (entries.empty() || entries.size() > kMostPlaceRows) {
            children << remarkItem(entries.empty()
                    ? "No checkpoint here"
                    : qs(withCommas(entries.size() - kMostPlaceRows) + " more; search for one"));
        }
        fill(children);
    };
    const auto count = [this, index](const PlaceEntry& entry) {
        const auto* parent = itemFromIndex(index);
        for (int row = 0; parent != nullptr && row < parent->childCount(); ++row) {
            if (pathOfItem(parent->child(row)) == fromPath(entry.path)) {
                showFigures(parent->child(row), entry);
                // The way to the runs is what a place is for, and a folder of logs is not on it.
                parent->child(row)->setHidden(entry.checkpoints == 0 && !parent->child(row)->isExpanded());
            }
        }
    };
    std::erase_if(m_jobs, [](const auto& job) { return !job.second.isRunning(); });
    m_jobs.emplace(pathOfItem(item), Priority::Inspector)
        ->second.start(
            [path = toPath(pathOfItem(item)), isPlace = item->parent() == nullptr, list, count](
                const Job::Post& post) {
                auto entries = isPlace ? entriesOfPlace(path) : browseFolder(path);
                post([list, entries] { list(entries); });
                for (auto& entry : std::span(entries).first(std::min(entries.size(), kMostPlaceRows))) {
                    // That would walk a whole bucket or cluster.
                    if (entry.kind == PlaceEntry::Kind::Folder && !hasScheme(path)) {
                        countBelow(entry);
                        post([count, entry] { count(entry); });
                    }
                }
                return true;
            },
            [](bool) {},
            [fill](const Failure& failure) {
                // The row above names the place, and there is little room.
                const auto cause = failure.location.isEmpty()
                    ? failure.message
                    : failure.message.mid(failure.location.size() + 2);
                QList children{remarkItem(oneLine(cause.toStdString()))};
                if (failure.remedy == Remedy::SetRemoteCommand) {
                    children << commandItem("Copy ckptview-cli there…", "copy-program");
                }
                fill(failure.kind == ErrorKind::Unreachable ? children << commandItem("Reconnect", "reload")
                                                            : children);
            });
}

void PlaceTree::choose(QTreeWidgetItem* item)
{
    if (item == nullptr) {
        return;
    }
    if (const auto command = item->data(0, kPlaceCommandRole).toString(); command == "reload") {
        // Later, since the view still holds the row that this replaces.
        QMetaObject::invokeMethod(
            this,
            [this, index = QPersistentModelIndex(indexFromItem(item->parent()))] {
                if (auto* folder = itemFromIndex(index)) {
                    loadAgain(folder);
                }
            },
            Qt::QueuedConnection);
    } else if (!command.isEmpty()) {
        Q_EMIT hostCommandRequested(command, sshHostOf(pathOfItem(item->parent())));
    }
    if (pathOfItem(item).isEmpty()) {
        return;
    }
    if (isFolderItem(item)) {
        item->setExpanded(!item->isExpanded());
    } else {
        Q_EMIT pathChosen(pathOfItem(item));
    }
}

void PlaceTree::setStatuses(std::map<QString, Mark> statuses)
{
    m_statuses = std::move(statuses);
    viewport()->update();
}

void PlaceTree::setTicked(const QStringList& paths)
{
    m_ticked = paths;
    for (QTreeWidgetItemIterator item(this); *item != nullptr; ++item) {
        if ((*item)->data(0, Qt::CheckStateRole).isValid()) {
            (*item)->setCheckState(0, paths.contains(pathOfItem(*item)) ? Qt::Checked : Qt::Unchecked);
        }
    }
}

QStringList PlaceTree::openFolders()
{
    QStringList paths;
    for (QTreeWidgetItemIterator item(this); *item != nullptr; ++item) {
        if ((*item)->isExpanded() && (*item)->parent() != nullptr) {
            paths << pathOfItem(*item);
        }
    }
    return paths;
}

void PlaceTree::keyPressEvent(QKeyEvent* event)
{
    const bool isEnter = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
    if (isEnter && currentItem() != nullptr && !pathOfItem(currentItem()).isEmpty()
        && event->modifiers().testFlag(Qt::ControlModifier)) {
        Q_EMIT pathChosen(pathOfItem(currentItem()));
    } else if (isEnter) {
        choose(currentItem());
    } else {
        QTreeWidget::keyPressEvent(event);
    }
}

void PlaceTree::contextMenuEvent(QContextMenuEvent* event)
{
    const QPersistentModelIndex index =
        event->reason() == QContextMenuEvent::Keyboard ? currentIndex() : indexAt(event->pos());
    const auto* item = itemFromIndex(index);
    if (item == nullptr || pathOfItem(item).isEmpty()) {
        return;
    }
    const auto path = pathOfItem(item);
    QMenu menu(this);
    menu.addAction(isFolderItem(item) ? "&Open all its runs\tCtrl+Enter" : "&Open", this,
        [this, path] { Q_EMIT pathChosen(path); });
    if (item->childIndicatorPolicy() == QTreeWidgetItem::ShowIndicator) {
        menu.addAction("Read &again", this, [this, index] {
            if (auto* stale = itemFromIndex(index)) {
                loadAgain(stale);
            }
        });
    }
    const bool isHost = item->data(0, kPlaceHostRole).toBool();
    if (item->parent() != nullptr && item->childIndicatorPolicy() == QTreeWidgetItem::ShowIndicator
        && isAddress(path)) {
        menu.addAction("&Keep as a place", this, [this, path] { Q_EMIT keepingRequested(path); });
    }
    if (const auto host = sshHostOf(path); !host.isEmpty()) {
        menu.addAction("Add another &folder of this host…", this,
            [this, path] { Q_EMIT addressRequested(path.section('/', 0, 2) + "/"); });
        menu.addAction(
            "Remote &command…", this, [this, host] { Q_EMIT hostCommandRequested("remote-command", host); });
        menu.addAction("Co&py ckptview-cli there…", this,
            [this, host] { Q_EMIT hostCommandRequested("copy-program", host); });
        menu.addAction("&Disconnect", this, [this, host] { Q_EMIT hostCommandRequested("disconnect", host); })
            ->setEnabled(isConnected(toPath(host)));
    }
    if (item->parent() == nullptr && isFolderItem(item) && !isHost) {
        menu.addAction("&Remove from places", this, [this, path] { Q_EMIT removalRequested(path); });
    }
    menu.exec(event->globalPos());
}

} // namespace ckptview::ui
