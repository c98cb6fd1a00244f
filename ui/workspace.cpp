#include "ui/workspace.h"

#include "core/layouts/run_finder.h"
#include "core/report/runs_report.h"
#include "ui/addresses.h"
#include "ui/documents/compare_document.h"
#include "ui/documents/file_document.h"
#include "ui/documents/probe_document.h"
#include "ui/documents/run_document.h"
#include "ui/documents/sizes_document.h"
#include "ui/look.h"
#include "ui/saving.h"

#include <QDir>

#include <algorithm>

namespace ckptview::ui {

/// Only reading a folder tells whether it is one checkpoint, a run or several.
struct Workspace::SortedPaths {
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
            (kind == PathKind::Checkpoint ? files : runs)
                << (hasScheme(path) ? fromPath(path) : QDir::cleanPath(fromPath(path)));
            isSweep = isSweep || kind == PathKind::Runs;
            if (kind == PathKind::Checkpoint) {
                plain.push_back(path);
            }
        }
        filesAreOfSeveralRuns = plain.size() > 2 && areOfSeveralRuns(plain);
    }
};

Workspace::Workspace()
{
    connect(this, &QTabWidget::tabCloseRequested, this, &Workspace::closeTab);
    connect(this, &QTabWidget::currentChanged, this, [this] {
        m_isFrontUnchosen = m_isRearranging;
        refresh();
    });
    connect(this, &DocumentTabs::menuRequested, this, &Workspace::showMenu);
}

Workspace::~Workspace()
{
    // The tabs signal as they go, when our members are gone already.
    disconnect(this);
}

void Workspace::open(const QStringList& paths)
{
    if (paths.isEmpty()) {
        return;
    }
    if (std::ranges::any_of(paths, isAddress)) {
        probe(paths);
        return;
    }
    m_folderJobs.remove_if([](const Job& job) { return !job.isRunning(); });
    m_folderJobs.emplace_back().start([paths] { return SortedPaths(paths); },
        [this](const SortedPaths& sorted) { openSorted(sorted); },
        // The tab then says what is wrong.
        [this, paths](const Failure&) { openFile(paths.front()); });
}

void Workspace::probe(const QStringList& paths)
{
    for (const auto& tab : records()) {
        if (paths.size() == 1 && tab.paths == paths) {
            bringUp(tab);
            return;
        }
    }
    auto* document = new ProbeDocument(paths, [this, paths](ProbeDocument* asker, Job& job) {
        job.start([paths] { return SortedPaths(paths); },
            [this, asker](const SortedPaths& sorted) {
                dropTab(indexOf(asker));
                openSorted(sorted);
            },
            [asker](const Failure& failure) { asker->showFailure(failure); });
    });
    // What a restart makes of the tab, if the answer never comes.
    using Kind = TabRecord::Kind;
    insert(count(), document,
        {paths.size() == 1          ? Kind::File
                : paths.size() == 2 ? Kind::Compare
                                    : Kind::Run,
            paths});
    setCurrentWidget(document);
    refresh();
}

void Workspace::openSorted(const SortedPaths& sorted)
{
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
}

std::array<Source, 2> Workspace::sidesOf(const TabRecord& pair) const
{
    const auto all = files();
    // The network that the user chose in a file's own tab is the one to compare.
    const auto sideOf = [&](const QString& path, const char* key) {
        const auto file = std::ranges::find(all, path, &FileDocument::path);
        auto side = file != all.end() ? (*file)->source() : Source{path, m_options};
        side.restore(pair.choices[key].toObject());
        return side;
    };
    std::array sides{sideOf(pair.paths.at(0), "a"), sideOf(pair.paths.at(1), "b")};
    sides[1].options.view = sides[0].options.view;
    return sides;
}

bool Workspace::isSameTab(const TabRecord& tab, const TabRecord& wanted) const
{
    if (tab.kind != wanted.kind || tab.paths != wanted.paths) {
        return false;
    }
    // The same files may be compared again with other networks, and a closed tab comes back with its own
    // options.
    return tab.kind != TabRecord::Kind::Compare
        || (wanted.choices.isEmpty()
                ? std::ranges::equal(sidesOf(tab), sidesOf(wanted), {}, &Source::choices, &Source::choices)
                : tab.choices == wanted.choices);
}

Document* Workspace::documentFor(const TabRecord& record)
{
    Document* document = nullptr;
    if (record.kind == TabRecord::Kind::File) {
        Source source{record.paths.at(0), m_options};
        source.restore(record.choices);
        document = new FileDocument(source, m_automaticScanBytes);
    } else if (record.kind == TabRecord::Kind::Compare) {
        document = new CompareDocument(sidesOf(record), record.choices);
    } else if (record.kind == TabRecord::Kind::Sizes) {
        document = new SizesDocument([this] {
            std::vector<SurveyPtr> surveys;
            for (const auto* file : files()) {
                if (file->failure().isEmpty()) {
                    surveys.push_back(file->survey());
                }
            }
            return surveys;
        });
    } else {
        auto* run = new RunDocument(record.paths, record.kind == TabRecord::Kind::Runs);
        connect(run, &RunDocument::fileChosen, this, &Workspace::openFile);
        connect(run, &RunDocument::runChosen, this, [this](const QString& path) { openRun({path}); });
        connect(run, &RunDocument::pairChosen, this, &Workspace::compare);
        document = run;
    }
    if (!record.page.isEmpty()) {
        document->showPage(record.page);
    }
    return document;
}

Document* Workspace::bringUp(const TabRecord& record)
{
    const auto tabs = records();
    const auto known =
        std::ranges::find_if(tabs, [&](const TabRecord& tab) { return isSameTab(tab, record); });
    const auto index = static_cast<int>(known - tabs.begin());
    if (known == tabs.end()) {
        insert(index, documentFor(record), record);
    }
    setCurrentIndex(index);
    m_isFrontUnchosen = false;
    wake(index);
    if (!current()->failure().isEmpty()) {
        current()->reload();
    }
    m_asked.insert(current());
    refresh();
    return current();
}

void Workspace::openFile(const QString& path)
{
    bringUp({TabRecord::Kind::File, {path}});
}

void Workspace::openRun(const QStringList& paths, bool isSeveral)
{
    bringUp({isSeveral ? TabRecord::Kind::Runs : TabRecord::Kind::Run, paths});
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

                setCurrentWidget(known);
                return;
            }
            closeTab(indexOf(m_ticked));
            const int before = count();
            if (isSeveral || all.size() > 2) {
                openRun(all, isSeveral);
            } else {
                compare(all[0], all[1]);
            }
            // A tab that the user had open already is not ours to change or close.
            m_ticked = count() > before ? current() : nullptr;
        },
        [this](const Failure& failure) { showError(this, failure.message); });
}

std::map<QString, Mark> Workspace::statuses() const
{
    std::map<QString, Mark> statuses;
    for (const auto* file : files()) {
        if (const auto status = file->status()) {
            statuses[file->path()] = *status;
        }
    }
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
    auto* document = bringUp({TabRecord::Kind::Compare, {a, b}});
    if (!tensor.isEmpty()) {
        document->select(tensor);
    }
}

void Workspace::showSizes()
{
    bringUp({TabRecord::Kind::Sizes});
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

} // namespace ckptview::ui
