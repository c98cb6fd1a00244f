#include "ui/workspace.h"

#include "core/layouts/run_finder.h"
#include "core/report/runs_report.h"
#include "ui/documents/compare_document.h"
#include "ui/documents/file_document.h"
#include "ui/documents/run_document.h"
#include "ui/documents/sizes_document.h"
#include "ui/look.h"

#include <QDir>

namespace ckptview::ui {

namespace {

/// Only reading a folder tells whether it is one checkpoint, a run or several.
struct SortedPaths {
    QStringList runs;
    QStringList files;
    bool isSweep = false;
    bool filesAreOfSeveralRuns = false;

    explicit SortedPaths(const QStringList& paths)
    {
        std::vector<std::string> plain;
        for (const auto& each : paths) {
            const auto path = absolutePath(toPath(each));
            const auto kind = kindOfPath(path);
            (kind == PathKind::Checkpoint ? files : runs) << QDir::cleanPath(fromPath(path));
            isSweep = isSweep || kind == PathKind::Runs;
            if (kind == PathKind::Checkpoint) {
                plain.push_back(path);
            }
        }
        filesAreOfSeveralRuns = plain.size() > 2 && areOfSeveralRuns(plain);
    }
};

} // namespace

Workspace::Workspace()
{
    setAccessibleName("Open files");
    setDocumentMode(true);
    setTabsClosable(true);
    setMovable(true);
    setElideMode(Qt::ElideMiddle);
    connect(this, &QTabWidget::tabCloseRequested, this, &Workspace::closeTab);
    connect(this, &QTabWidget::currentChanged, this, &Workspace::changed);
}

void Workspace::open(const QStringList& paths)
{
    if (paths.isEmpty()) {
        return;
    }
    m_folderJobs.remove_if([](const Job& job) { return !job.isRunning(); });
    m_folderJobs.emplace_back().start([paths] { return SortedPaths(paths); },
        [this](const SortedPaths& sorted) {
            const auto& files = sorted.files;
            if (!sorted.runs.isEmpty()) {
                openRun(sorted.runs, sorted.isSweep || sorted.runs.size() > 1);
            }
            if (sorted.isSweep) {
                std::ranges::for_each(sorted.runs, [this](const QString& path) { Q_EMIT placeFound(path); });
            }
            if (files.size() > 2) {
                openRun(files, sorted.filesAreOfSeveralRuns);
            } else {
                for (const auto& path : files) {
                    openFile(path);
                }
            }
            if (files.size() == 2) {
                compare(files[0], files[1]);
            }
        },
        // The tab then says what is wrong.
        [this, paths](const Failure&) { openFile(paths.front()); });
}

void Workspace::openFile(const QString& path)
{
    if (auto* known = find(path)) {
        setCurrentWidget(known);
        if (!known->failure().isEmpty()) {
            known->reload();
        }
    } else {
        add(new FileDocument(path, m_automaticScanBytes, m_options), path);
    }
    Q_EMIT opened(path);
}

RunDocument* Workspace::openRun(const QStringList& paths, bool isSeveral)
{
    for (auto* document : documents()) {
        if (auto* known = qobject_cast<RunDocument*>(document);
            known != nullptr && known->paths() == paths && known->isSeveral() == isSeveral) {
            setCurrentWidget(known);
            return known;
        }
    }
    auto* run = new RunDocument(paths, isSeveral);
    connect(run, &RunDocument::fileChosen, this, &Workspace::openFile);
    connect(run, &RunDocument::runChosen, this, [this](const QString& path) { openRun({path}); });
    connect(run, &RunDocument::pairChosen, this, &Workspace::compare);
    add(run, paths.mid(0, 10).join('\n'));
    if (paths.size() == 1) {
        Q_EMIT opened(paths.front());
    }
    return run;
}

void Workspace::showTicked(const QStringList& paths)
{
    if (paths.size() < 2) {
        m_tickJob.cancel();
        return;
    }
    m_tickJob.start([paths] { return SortedPaths(paths); },
        [this](const SortedPaths& sorted) {
            const auto all = sorted.runs + sorted.files;
            const bool isSeveral = !sorted.runs.isEmpty() || sorted.filesAreOfSeveralRuns;
            if (auto* known = qobject_cast<RunDocument*>(m_ticked);
                known != nullptr && known->isSeveral() && isSeveral) {
                known->setPaths(all);
                setTabToolTip(indexOf(known), asTooltip(all.mid(0, 10).join('\n')));
                setCurrentWidget(known);
                return;
            }
            closeTab(indexOf(m_ticked));
            if (isSeveral || all.size() > 2) {
                openRun(all, isSeveral);
            } else {
                compare(all[0], all[1]);
            }
            m_ticked = current();
        });
}

std::map<QString, Mark> Workspace::runStatuses() const
{
    std::map<QString, Mark> statuses;
    for (const auto* document : findChildren<RunDocument*>()) {
        for (const auto& run : document->runs()) {
            if (const auto status = statusOf(*run)) {
                statuses[fromPath(run->layout.folder)] = *status;
            }
        }
    }
    return statuses;
}

void Workspace::compare(const QString& a, const QString& b, const QString& tensor)
{
    // The network that the user chose in a file's own tab is the one to compare.
    const auto sideOf = [this](const QString& path) {
        const auto* file = find(path);
        return CompareDocument::Side{
            path, file != nullptr && file->survey() ? file->survey()->options : m_options};
    };
    add(new CompareDocument(sideOf(a), sideOf(b)), a + "\n" + b);
    current()->select(tensor);
}

void Workspace::showSizes()
{
    for (auto* document : documents()) {
        if (document->showPage("sizes")) {
            setCurrentWidget(document);
            return;
        }
    }
    add(new SizesDocument([this] {
        std::vector<SurveyPtr> surveys;
        for (const auto* file : files()) {
            if (file->survey()) {
                surveys.push_back(file->survey());
            }
        }
        return surveys;
    }),
        {});
}

void Workspace::add(Document* document, const QString& tooltip)
{
    const int index = addTab(document, withoutMnemonics(document->title()));
    setTabToolTip(index, asTooltip(tooltip));
    setCurrentIndex(index);
    connect(document, &Document::stateChanged, this, &Workspace::refresh);
    connect(document, &Document::commandRequested, this, &Workspace::commandRequested);
    refresh();
}

void Workspace::closeTab(int index)
{
    // Not deleted at once: the request may come from inside one of its own handlers.
    if (auto* document = widget(index)) {
        removeTab(index);
        document->deleteLater();
        refresh();
    }
}

void Workspace::refresh()
{
    const auto all = documents();
    for (auto* document : all) {
        auto text = document->title();
        // Hugging Face calls every model "model.safetensors", so the folder has to tell them apart.
        if (const auto* file = qobject_cast<FileDocument*>(document);
            file != nullptr && std::ranges::count(all, text, &Document::title) > 1) {
            text.prepend(oneLine(fileNameOf(folderOf(toPath(file->path())))) + "/");
        }
        setTabText(indexOf(document), withoutMnemonics(text));
        setTabIcon(
            indexOf(document), statusIcon(document->failure().isEmpty() ? document->status() : Mark::Error));
        if (qobject_cast<SizesDocument*>(document) != nullptr) {
            document->reload();
        }
    }
    Q_EMIT changed();
}

bool Workspace::showPage(const QString& name)
{
    if (name == "sizes") {
        showSizes();
    }
    if (current() != nullptr && current()->showPage(name)) {
        return true;
    }
    const auto all = documents();
    const auto found =
        std::ranges::find_if(all, [&](Document* document) { return document->showPage(name); });
    if (found != all.end()) {
        setCurrentWidget(*found);
    }
    return found != all.end();
}

Document* Workspace::current() const
{
    return qobject_cast<Document*>(currentWidget());
}

std::vector<Document*> Workspace::documents() const
{
    std::vector<Document*> all;
    all.reserve(static_cast<std::size_t>(count()));
    for (int index = 0; index < count(); ++index) {
        all.push_back(static_cast<Document*>(widget(index)));
    }
    return all;
}

std::vector<FileDocument*> Workspace::files() const
{
    std::vector<FileDocument*> all;
    for (auto* document : documents()) {
        if (auto* file = qobject_cast<FileDocument*>(document)) {
            all.push_back(file);
        }
    }
    return all;
}

FileDocument* Workspace::find(const QString& path) const
{
    const auto all = files();
    const auto found = std::ranges::find(all, path, &FileDocument::path);
    return found == all.end() ? nullptr : *found;
}

} // namespace ckptview::ui
