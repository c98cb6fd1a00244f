#pragma once

#include "core/analysis/survey.h"
#include "core/report/table.h"
#include "ui/jobs.h"

#include <QPointer>
#include <QTabWidget>

#include <list>
#include <map>

namespace ckptview::ui {

class Document;
class FileDocument;
class RunDocument;

/// The tabs, and what opening some paths means.
class Workspace final : public QTabWidget {
    Q_OBJECT

public:
    Workspace();

    /// One file opens; two open and are compared; three or more, or a folder of checkpoints, are a run.
    /// Several runs, or files of several, are set side by side.
    void open(const QStringList& paths);
    void openFile(const QString& path);
    RunDocument* openRun(const QStringList& paths, bool isSeveral = false);
    /// `tensor` is selected once the values are compared.
    void compare(const QString& a, const QString& b, const QString& tensor = {});
    /// Keeps one tab up to date with what is ticked in the sidebar.
    void showTicked(const QStringList& paths);
    /// By folder, of the open runs that are measured.
    std::map<QString, Mark> runStatuses() const;
    void showSizes();
    void closeTab(int index);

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
    void opened(const QString& path);
    /// From a button of the current document.
    void commandRequested(const QString& name);
    /// A folder of runs was opened, which is worth browsing too.
    void placeFound(const QString& path);

private:
    void add(Document* document, const QString& tooltip);
    FileDocument* find(const QString& path) const;
    void refresh();

    std::uint64_t m_automaticScanBytes = 20'000'000'000;
    SurveyOptions m_options;
    std::list<Job> m_folderJobs;
    Job m_tickJob;
    QPointer<Document> m_ticked;
};

} // namespace ckptview::ui
