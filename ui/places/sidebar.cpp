#include "ui/places/sidebar.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "ui/addresses.h"
#include "ui/look.h"
#include "ui/places/place_tree.h"
#include "ui/strip.h"
#include "ui/theme/icons.h"

#include <QDropEvent>
#include <QFileDialog>
#include <QMenu>
#include <QMimeData>
#include <QPainter>
#include <QScopedValueRollback>
#include <QToolButton>

#include <algorithm>
#include <string_view>
#include <utility>

namespace ckptview::ui {

PaletteButton::PaletteButton()
{
    setAccessibleName("Search runs and tensors");
    setToolTip("Go to any run, checkpoint, tab, tensor or command");
    setFocusPolicy(Qt::NoFocus);
    setCursor(Qt::PointingHandCursor);
}

void PaletteButton::paintEvent(QPaintEvent* event)
{
    QPushButton::paintEvent(event);
    QPainter painter(this);
    paintGlyph(painter, QRectF(px(kGap), 0, px(kIconSize), height()), Glyph::Search, colours().faint);
    const auto room = rect().adjusted(px(kGap + kIconSize + 6), 0, -px(kGap), 0);
    const bool isRoomy = fontMetrics().horizontalAdvance(accessibleName()) + px(40) < room.width();
    painter.setPen(colours().faint);
    painter.drawText(room, Qt::AlignVCenter, isRoomy ? accessibleName() : "Search");
    painter.setFont(fontOf(Type::Caption));
    painter.drawText(room, Qt::AlignVCenter | Qt::AlignRight, "Ctrl K");
}

Sidebar::Sidebar(const QStringList& places)
    : m_search(new QLineEdit)
    , m_hint(dimLabel(
          "Add the folders that your experiments are in. Runs and checkpoints are found at any depth."))
    , m_count(new ElidedLabel)
    , m_untick(new QPushButton)
    , m_tree(new PlaceTree)
    , m_found(new PlaceTree)
{
    setAcceptDrops(true);

    m_search->setObjectName("placeSearch");
    m_search->setAccessibleName("Filter the places");
    m_search->setPlaceholderText("Filter the places");
    m_search->addAction(glyphIcon(Glyph::Search), QLineEdit::LeadingPosition);
    m_search->setClearButtonEnabled(true);
    m_search->installEventFilter(this);
    m_tree->setObjectName("places");
    m_tree->setAccessibleName("Places");
    m_found->setObjectName("found");
    m_found->setAccessibleName("Search results");
    m_found->setRootIsDecorated(false);
    const auto toolOf = [](Glyph glyph, const QString& name) {
        auto* tool = new QToolButton;
        tool->setIcon(glyphIcon(glyph));
        tool->setAutoRaise(true);
        tool->setAccessibleName(name);
        tool->setToolTip(name);
        return tool;
    };
    auto* add = toolOf(Glyph::Add, "Add a place");
    auto* filter = toolOf(Glyph::Options, "Filter the places");
    auto* goTo = new PaletteButton;
    auto* title = dimLabel("Places");
    title->setFont(fontOf(Type::StrongCaption));
    title->setIndent(px(4));
    auto* heading = rowOf({{title, 1}, filter, add});
    heading->setSpacing(0);
    auto* column = columnOf({goTo, heading, m_search, m_hint, {m_tree, 1}, {m_found, 1}, m_untick});
    // The window lays its menus over the top.
    column->setContentsMargins(px(10), px(kTabHeight + 5), px(10), px(kGap));
    column->setSpacing(px(6));
    setLayout(columnOf({{column, 1}, new Strip(Qt::BottomEdge, rowOf({m_count}))}));
    layout()->setContentsMargins(0, 0, 0, 0);
    layout()->setSpacing(0);
    m_search->hide();
    m_found->hide();
    m_untick->hide();

    connect(add, &QToolButton::clicked, this, [this, add] {
        QMenu menu(this);
        menu.addAction("Add a &folder…", this, &Sidebar::askForPlace);
        menu.addAction("Add an &address…", this, [this] { Q_EMIT addressRequested({}); });
        menu.exec(add->mapToGlobal(add->rect().bottomLeft()));
    });
    connect(
        m_tree, &PlaceTree::keepingRequested, this, [this](const QString& path) { addPlace(path, true); });
    connect(goTo, &QPushButton::clicked, this, &Sidebar::paletteRequested);
    connect(filter, &QToolButton::clicked, this, [this] {
        m_search->clear();
        m_search->setHidden(m_search->isVisible());
        m_search->setFocus();
    });
    connect(m_search, &QLineEdit::textChanged, this, &Sidebar::search);
    connect(m_untick, &QPushButton::clicked, this, [this] { setTicked({}); });
    connect(m_tree, &PlaceTree::removalRequested, this, &Sidebar::removePlace);
    for (auto* tree : {m_tree, m_found}) {
        connect(tree, &PlaceTree::pathChosen, this, &Sidebar::pathChosen);
        connect(tree, &PlaceTree::addressRequested, this, &Sidebar::addressRequested);
        connect(tree, &PlaceTree::hostCommandRequested, this, &Sidebar::hostCommandRequested);
        connect(tree, &PlaceTree::tickChanged, this, [this](const QString& path, bool isTicked) {
            auto paths = m_ticked;
            paths.removeAll(path);
            setTicked(isTicked ? paths << path : paths);
        });
    }
    const QScopedValueRollback restoring(m_isRestoring, true);
    for (const auto& path : places) {
        addPlace(path, true);
    }
}

void Sidebar::addHost(const QString& host)
{
    ++m_hosts;
    m_tree->addHost(host);
    showCount();
}

void Sidebar::leaveHost(const QString& host)
{
    m_tree->leaveHost(host);
}

void Sidebar::retryHost(const QString& host)
{
    m_tree->retryHost(host);
}

void Sidebar::noteFromHost(const QString& host, const QString& line)
{
    m_tree->noteFromHost(host, line);
}

QStringList Sidebar::localPlaces() const
{
    auto places = m_shown;
    places.removeIf(isAddress);
    return places;
}

std::shared_ptr<const std::vector<PlaceEntry>> Sidebar::listedOnServers() const
{
    return std::make_shared<const std::vector<PlaceEntry>>(m_tree->listedOnServers());
}

void Sidebar::setTicked(const QStringList& paths)
{
    m_ticked = paths;
    m_tree->setTicked(paths);
    m_found->setTicked(paths);
    m_untick->setText(paths.size() == 1 ? "Tick another to compare, or untick"
                                        : QString("Untick all %1").arg(paths.size()));
    m_untick->setHidden(paths.isEmpty());
    Q_EMIT ticksChanged(paths);
}

void Sidebar::addPlace(const QString& path, bool isKept)
{
    const bool isInside =
        std::ranges::any_of(m_shown, [&](const QString& place) { return path.startsWith(place + "/"); });
    if (isKept && !m_kept.contains(path)) {
        Q_EMIT placesChanged(m_kept << path);
    }
    if (!m_shown.contains(path) && (isKept || !isInside)) {
        m_tree->addPlace(path, static_cast<int>(m_shown.size()), !m_isRestoring || !isAddress(path));
        m_shown << path;
        showCount();
    }
}

void Sidebar::removePlace(const QString& path)
{
    delete m_tree->takeTopLevelItem(static_cast<int>(m_shown.indexOf(path)));
    m_shown.removeAll(path);
    m_kept.removeAll(path);
    showCount();
    Q_EMIT placesChanged(m_kept);
}

void Sidebar::showCount()
{
    m_hint->setVisible(m_shown.isEmpty());
    m_count->setText(m_hosts > 0  ? qs(counted(static_cast<std::uint64_t>(m_shown.size()), "place") + ", "
                                        + counted(m_hosts, "host"))
            : m_shown.size() == 1 ? shortPath(m_shown.front())
                                  : qs(counted(static_cast<std::uint64_t>(m_shown.size()), "place")));
}

void Sidebar::describeIn(Session& session) const
{
    session.places = m_shown;
    session.places.removeIf([this](const QString& place) { return m_kept.contains(place); });
    session.openFolders = m_tree->openFolders();
}

void Sidebar::restore(const Session& session)
{
    const QScopedValueRollback restoring(m_isRestoring, true);
    m_tree->openLater(session.openFolders);
    for (const auto& place : session.places) {
        addPlace(place, false);
    }
}

void Sidebar::askForPlace()
{
    if (const auto folder = QFileDialog::getExistingDirectory(this, "Add a place"); !folder.isEmpty()) {
        addPlace(folder, true);
        show();
    }
}

void Sidebar::setStatuses(const std::map<QString, Mark>& statuses)
{
    m_tree->setStatuses(statuses);
    m_found->setStatuses(statuses);
}

void Sidebar::focusSearch()
{
    m_search->show();
    m_search->setFocus();
    m_search->selectAll();
}

void Sidebar::search()
{
    const auto words = lowered(m_search->text().simplified().toStdString());
    m_tree->setVisible(words.empty());
    m_found->setHidden(words.empty());
    if (words.empty()) {
        m_walkJob.cancel();
        m_searchJob.cancel();
        m_everything.reset();
        m_found->clear();
    } else if (m_everything) {
        m_searchJob.start(
            [everything = m_everything, words] {
                std::vector<PlaceEntry> found;
                std::ranges::copy_if(*everything, std::back_inserter(found), [&](const PlaceEntry& entry) {
                    return std::ranges::all_of(split(words, ' '),
                        [&](std::string_view word) { return containsFolded(entry.name, word); });
                });
                std::ranges::stable_sort(found, {}, &PlaceEntry::kind);
                return found;
            },
            [this](const std::vector<PlaceEntry>& found) { m_found->showEntries(found); });
    } else if (!m_walkJob.isRunning()) {
        m_found->addTopLevelItem(new QTreeWidgetItem({"Searching…"}));
        m_walkJob.start(
            [places = localPlaces(), listed = listedOnServers()] {
                auto all = *listed;
                for (const auto& place : places) {
                    try {
                        std::ranges::move(everythingUnder(toPath(place)), std::back_inserter(all));
                    } catch (const Error&) {
                        // Ignored: the tree says why a place cannot be listed.
                    }
                }
                return std::make_shared<const std::vector<PlaceEntry>>(std::move(all));
            },
            [this](std::shared_ptr<const std::vector<PlaceEntry>> all) {
                m_everything = std::move(all);
                search();
            });
    }
}

bool Sidebar::eventFilter(QObject* watched, QEvent* event)
{
    const int key = event->type() == QEvent::KeyPress ? static_cast<QKeyEvent*>(event)->key() : 0;
    if (key == Qt::Key_Down || key == Qt::Key_Return) {
        auto* tree = m_found->isVisible() ? m_found : m_tree;
        tree->setFocus();
        tree->setCurrentItem(tree->topLevelItem(0));
        return true;
    }
    if (key == Qt::Key_Escape) {
        m_search->clear();
        m_search->hide();
        m_tree->setFocus();
    }
    return QWidget::eventFilter(watched, event);
}

void Sidebar::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.fillRect(rect(), colours().sidebar);
}

void Sidebar::dragEnterEvent(QDragEnterEvent* event)
{
    // Never a move: the file manager would then delete its folder.
    event->setDropAction(Qt::CopyAction);
    event->setAccepted(!typedIn(*event->mimeData()).isEmpty());
}

void Sidebar::dropEvent(QDropEvent* event)
{
    event->setDropAction(Qt::CopyAction);
    event->accept();
    Q_EMIT typedDropped(typedIn(*event->mimeData()));
}

} // namespace ckptview::ui
