#pragma once

#include "core/analysis/survey.h"
#include "core/report/table.h"
#include "ui/document_tabs.h"
#include "ui/jobs.h"
#include "ui/session.h"
#include "ui/theme/icons.h"

#include <QPointer>

#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace ckptview::ui {

class Document;
class FileDocument;
struct Source;

Glyph glyphOf(TabRecord::Kind kind);

/// The tabs, and what opening some paths means.
class Workspace final : public DocumentTabs {
    Q_OBJECT

public:
    Workspace();
    ~Workspace() override;

    /// One file opens; two open and are compared; three or more, or a folder of checkpoints, are a run.
    /// Several runs, or files of several, are set side by side.
    void open(const QStringList& paths);
    void openFile(const QString& path);
    void openRun(const QStringList& paths, bool isSeveral = false);
    /// `tensor` is selected once the values are compared.
    void compare(const QString& a, const QString& b, const QString& tensor = {});
    /// Keeps one tab up to date with what is ticked in the sidebar.
    void showTicked(const QStringList& paths);
    /// By path, of the open files and runs that are checked.
    std::map<QString, Mark> statuses() const;
    void showSizes();
    void closeTab(int index);

    TabRecord recordAt(int index) const;
    QList<TabRecord> records() const;
    /// Each tab is loaded when it is first shown.
    void restore(const QList<TabRecord>& tabs, int current);
    /// For reopen(), which takes the last first.
    void rememberAsClosed(const QList<TabRecord>& tabs) { m_closed << tabs; }
    bool canReopen() const { return !m_closed.isEmpty(); }
    void reopen();

    /// Files larger than this wait to be asked before their values are read.
    void setAutomaticScanBytes(std::uint64_t sizeBytes) { m_automaticScanBytes = sizeBytes; }
    /// The grouping that newly opened files start with.
    void setSurveyOptions(SurveyOptions options) { m_options = std::move(options); }

    /// Brings up the page in the current tab, or else in the first that has it.
    bool showPage(const QString& name);
    Document* current() const;
    std::vector<Document*> documents() const;
    std::vector<FileDocument*> files() const;

Q_SIGNALS:
    /// The tabs, or what the current one can do, changed.
    void changed();
    /// What the user asked for has loaded.
    void opened(const QString& path);
    /// From a button of the current document.
    void commandRequested(const QString& name);
    /// A folder of runs was opened, which is worth browsing too.
    void placeFound(const QString& path);
    void browsingRequested(const QString& folder);
    /// For MainWindow::serveHost.
    void hostCommandRequested(const QString& command, const QString& host);

private:
    struct SortedPaths;

    void openSorted(const SortedPaths& sorted);
    void probe(const QStringList& paths);
    /// Without keeping it to be reopened.
    void dropTab(int index);
    std::array<Source, 2> sidesOf(const TabRecord& pair) const;
    bool isSameTab(const TabRecord& tab, const TabRecord& wanted) const;
    Document* documentFor(const TabRecord& record);
    void insert(int index, Document* document, const TabRecord& record);
    /// Goes to the tab that shows this, or else adds one.
    Document* bringUp(const TabRecord& record);
    void replace(int index, const TabRecord& record);
    void wake(int index);
    void closeAllBut(const Document* kept, int first = 0);
    void serve(Document* document, const QString& command);
    void showMenu(int index, QPoint globalPosition);
    void refresh();

    std::uint64_t m_automaticScanBytes = 20'000'000'000;
    SurveyOptions m_options;
    std::map<const Document*, TabRecord> m_records;
    /// Those that join the recent files if they load.
    std::set<const Document*> m_asked;
    QList<TabRecord> m_closed;
    std::list<Job> m_folderJobs;
    Job m_tickJob;
    QPointer<Document> m_ticked;
    /// Tabs are coming and going, and the one in front is not yet the user's choice.
    bool m_isRearranging = false;
    /// The tab in front is there by a restart, or because another was closed, so it contacts no server.
    bool m_isFrontUnchosen = false;
};

} // namespace ckptview::ui
