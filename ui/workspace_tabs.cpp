#include "core/io/file_system.h"
#include "ui/addresses.h"
#include "ui/documents/compare_document.h"
#include "ui/documents/dormant_document.h"
#include "ui/documents/file_document.h"
#include "ui/documents/run_document.h"
#include "ui/documents/sizes_document.h"
#include "ui/look.h"
#include "ui/workspace.h"

#include <QApplication>
#include <QClipboard>
#include <QMenu>
#include <QScopedValueRollback>
#include <QTabBar>

#include <array>
#include <functional>

namespace ckptview::ui {

// The part of Workspace that keeps the tabs: their titles, their menu, closing and restoring.

Glyph glyphOf(TabRecord::Kind kind)
{
    return std::array{Glyph::Checkpoint, Glyph::Compare, Glyph::Run, Glyph::Run, Glyph::Columns}.at(
        static_cast<std::size_t>(kind));
}

TabRecord Workspace::recordAt(int index) const
{
    const auto* document = static_cast<Document*>(widget(index));
    auto record = m_records.at(document);
    record.title = document->title();
    record.page = document->pageName();
    if (const auto* run = qobject_cast<const RunDocument*>(document)) {
        record.paths = run->paths();
    } else if (const auto* pair = qobject_cast<const CompareDocument*>(document)) {
        record.paths = QStringList{pair->sides()[0].path, pair->sides()[1].path};
        record.choices = pair->choices();
    } else if (const auto* file = qobject_cast<const FileDocument*>(document)) {
        record.choices = file->source().choices();
    }
    return record;
}

QList<TabRecord> Workspace::records() const
{
    QList<TabRecord> all;
    for (int index = 0; index < count(); ++index) {
        all << recordAt(index);
    }
    return all;
}

void Workspace::insert(int index, Document* document, const TabRecord& record)
{
    m_records[document] = record;
    insertTab(index, document, glyphIcon(glyphOf(record.kind)), {});
    connect(document, &Document::stateChanged, this, &Workspace::refresh);
    connect(document, &Document::commandRequested, this,
        [this, document](const QString& name) { serve(document, name); });
}

void Workspace::restore(const QList<TabRecord>& tabs, int current)
{
    {
        const QScopedValueRollback rearranging(m_isRearranging, true);
        for (const auto& record : tabs) {
            insert(count(), new DormantDocument(record), record);
        }
        setCurrentIndex(current);
    }
    refresh();
}

void Workspace::replace(int index, const TabRecord& record)
{
    const QScopedValueRollback rearranging(m_isRearranging, true);
    const QScopedValueRollback unchosen(m_isFrontUnchosen);
    const int front = currentIndex();
    auto* old = static_cast<Document*>(widget(index));
    insert(index + 1, documentFor(record), record);
    setCurrentIndex(front == index ? index + 1 : currentIndex());
    removeTab(index);
    m_records.erase(old);
    m_asked.erase(old);
    old->deleteLater();
}

void Workspace::wake(int index)
{
    if (qobject_cast<DormantDocument*>(widget(index)) != nullptr) {
        replace(index, recordAt(index));
    }
}

void Workspace::closeTab(int index)
{
    if (widget(index) != nullptr) {
        m_closed << recordAt(index);
        dropTab(index);
        refresh();
    }
}

void Workspace::dropTab(int index)
{
    // Not deleted at once: the request may come from inside one of its own handlers.
    if (auto* document = static_cast<Document*>(widget(index))) {
        const QScopedValueRollback rearranging(m_isRearranging, true);
        removeTab(index);
        m_records.erase(document);
        m_asked.erase(document);
        document->deleteLater();
    }
}

void Workspace::closeAllBut(const Document* kept, int first)
{
    {
        const QScopedValueRollback rearranging(m_isRearranging, true);
        for (int index = count() - 1; index >= first; --index) {
            if (widget(index) != kept) {
                closeTab(index);
            }
        }
    }
    refresh();
}

void Workspace::reopen()
{
    if (canReopen()) {
        bringUp(m_closed.takeLast());
    }
}

void Workspace::serve(Document* document, const QString& command)
{
    const int index = indexOf(document);
    if (index < 0) {
        return;
    }
    const auto record = recordAt(index);
    const auto paths = record.kind == TabRecord::Kind::Compare && !document->failedPath().isEmpty()
        ? QStringList{document->failedPath()}
        : record.paths;
    if (command == "close") {
        closeTab(index);
    } else if (command == "wake") {
        m_isFrontUnchosen = false;
        refresh();
    } else if (command == "remote-command" || command == "copy-program") {
        Q_EMIT hostCommandRequested(command, sshHostOf(document->failedOrigin()));
    } else if (command == "make-room") {
        closeAllBut(document);
        QTimer::singleShot(0, document, &Document::reload);
    } else if (command == "as-run" || command == "as-runs") {
        replace(index, {command == "as-run" ? TabRecord::Kind::Run : TabRecord::Kind::Runs, paths});
        m_asked.insert(static_cast<Document*>(widget(index)));
        refresh();
    } else if (command == "copy-path") {
        QApplication::clipboard()->setText(paths.join('\n'));
    } else if (command == "browse") {
        Q_EMIT browsingRequested(fromPath(folderOf(toPath(paths.value(0)))));
    } else {
        Q_EMIT commandRequested(command);
    }
}

void Workspace::showMenu(int index, QPoint globalPosition)
{
    auto* document = static_cast<Document*>(widget(index));
    const auto record = recordAt(index);
    const auto front = recordAt(currentIndex());
    auto* menu = new QMenu(this);
    menu->setObjectName("tabMenu");
    menu->setAttribute(Qt::WA_DeleteOnClose);
    const auto add = [&](const QString& text, bool isEnabled, const std::function<void()>& action) {
        menu->addAction(text, document, action)->setEnabled(isEnabled);
    };
    if (record.kind == TabRecord::Kind::File && front.kind == TabRecord::Kind::File
        && index != currentIndex()) {
        add("Compare " + withoutMnemonics(front.title) + " &with this", true,
            [this, front, record] { compare(front.paths[0], record.paths[0]); });
    }
    add("Re&load", qobject_cast<DormantDocument*>(document) == nullptr, [document] { document->reload(); });
    add("Copy the &path", !record.paths.isEmpty(), [this, document] { serve(document, "copy-path"); });
    add("&Browse its folder", !record.paths.isEmpty(), [this, document] { serve(document, "browse"); });
    for (const auto& host : sshHostsOf(record.paths)) {
        add("Remote command for " + withoutMnemonics(host) + "…", true,
            [this, host] { Q_EMIT hostCommandRequested("remote-command", host); });
        add("Copy ckptview-cli to " + withoutMnemonics(host) + "…", true,
            [this, host] { Q_EMIT hostCommandRequested("copy-program", host); });
        add("Disconnect from " + withoutMnemonics(host), true,
            [this, host] { Q_EMIT hostCommandRequested("disconnect", host); });
    }
    menu->addSeparator();
    add("&Close", true, [this, document] { closeTab(indexOf(document)); });
    add("Close the &others", count() > 1, [this, document] { closeAllBut(document); });
    add("Close those to the &right", index + 1 < count(),
        [this, document] { closeAllBut(document, indexOf(document)); });
    add("Reopen a closed &tab", canReopen(), [this] { reopen(); });
    menu->popup(globalPosition);
}

void Workspace::refresh()
{
    if (m_isRearranging) {
        return;
    }
    const auto mayWake = [this](int index) { return !m_isFrontUnchosen || !recordAt(index).needsServer(); };
    bool showsSizes = count() > 0 && recordAt(currentIndex()).kind == TabRecord::Kind::Sizes;
    // Sizes is of all the files, so it waits with them.
    bool wakesFront = count() > 0 && mayWake(currentIndex());
    for (int index = 0; showsSizes && index < count(); ++index) {
        if (recordAt(index).kind == TabRecord::Kind::File
            && qobject_cast<DormantDocument*>(widget(index)) != nullptr && !mayWake(index)) {
            wakesFront = showsSizes = false;
        }
    }
    if (wakesFront) {
        wake(currentIndex());
    }
    // One at a time, or laying out all their pages at once would freeze the window.
    const auto isOpening = [](const FileDocument* file) {
        return !file->survey() && file->failure().isEmpty();
    };
    for (int index = 0; showsSizes && index < count() && std::ranges::none_of(files(), isOpening); ++index) {
        if (recordAt(index).kind == TabRecord::Kind::File) {
            wake(index);
        }
    }
    const auto tabs = records();
    const auto places = placesOfTabs(tabs);
    for (int index = 0; index < count(); ++index) {
        auto* document = static_cast<Document*>(widget(index));
        const auto& tab = tabs[index];
        // An outage is no verdict on the files.
        const auto status =
            document->failure().isEmpty() || document->isCutOff() ? document->status() : Mark::Error;
        tabBar()->setTabData(index, status ? QVariant(static_cast<int>(*status)) : QVariant());
        setTabText(index, withoutMnemonics(tab.title + "\t" + oneLine(places[index].toStdString())));
        setTabToolTip(index, asTooltip(tab.paths.mid(0, 10).join('\n')));
        if (qobject_cast<SizesDocument*>(document) != nullptr) {
            document->reload();
        } else if (document->reporter() && m_asked.erase(document) > 0 && tab.paths.size() == 1) {
            Q_EMIT opened(tab.paths.front());
        }
    }
    Q_EMIT changed();
}

} // namespace ckptview::ui
