#include "ui/documents/run_document.h"

#include "core/analysis/traffic.h"
#include "core/io/text.h"
#include "core/remote/locations.h"
#include "core/remote/look_again.h"
#include "core/report/runs_report.h"
#include "ui/addresses.h"
#include "ui/look.h"
#include "ui/pages/run_page.h"
#include "ui/pages/runs_page.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <utility>

namespace ckptview::ui {

namespace {

RunOptions liveRunOptions()
{
    return {.cacheFolder = cacheFolder(), .isLive = true, .leastCachedBytes = kWorthCachingBytes};
}

bool isOverHttp(const QString& path)
{
    return isAddress(path) && sshHostOf(path).isEmpty();
}

std::string pulseOfAll(const std::vector<RunPtr>& runs)
{
    std::string pulse;
    for (const auto& run : runs) {
        pulse += pulseOf(*run);
        // A bucket's folders have no time of their own that a new file would change.
        for (const auto& folder : run->layout.folders) {
            for (const auto& entry : isOverHttp(fromPath(folder)) && isFolderAt(folder)
                    ? locationOf(folder).list()
                    : std::vector<Entry>()) {
                pulse += entry.name;
            }
        }
    }
    return pulse;
}

/// The curves of new runs are posted before any checkpoint is opened.
std::vector<RunPtr> indexRuns(const std::vector<RunLayout>& layouts, const std::vector<RunPtr>& earlier,
    const std::function<void(std::vector<RunPtr>)>& sketched)
{
    std::vector<RunPtr> runs(layouts.size());
    std::atomic<bool> isAnyNew = false;
    forEach(runs.size(), [&](std::size_t at) {
        const auto known = std::ranges::find(earlier, layouts[at].base, &Run::folder);
        isAnyNew = isAnyNew || known == earlier.end();
        runs[at] = known != earlier.end()
            ? *known
            : std::make_shared<const Run>(sketchRun(layouts[at], liveRunOptions()));
    });
    if (isAnyNew) {
        sketched(runs);
    }
    for (std::size_t at = 0; at < runs.size(); ++at) {
        if (auto run = indexRun(layouts[at], liveRunOptions(), runs[at].get());
            !isSameVersion(run, *runs[at])) {
            runs[at] = std::make_shared<const Run>(std::move(run));
        }
    }
    return runs;
}

} // namespace

RunDocument::RunDocument(QStringList paths, bool isSeveral)
    : m_paths(std::move(paths))
    , m_isSeveral(isSeveral)
{
    m_poller.setInterval(2000);
    connect(&m_poller, &QTimer::timeout, this, &RunDocument::poll);
    m_poller.start();
    reload();
}

RunDocument::~RunDocument()
{
    releaseInBackground(std::make_shared<const std::vector<RunPtr>>(std::move(m_runs)));
}

QString RunDocument::title() const
{
    const auto first = toPath(m_paths.front());
    if (m_isSeveral) {
        return m_runs.empty() ? "Runs" : qs(counted(m_runs.size(), "run"));
    }
    return m_paths.size() == 1
        ? oneLine(fileNameOf(isCheckpointHolder(fileNameOf(first)) ? folderOf(first) : first))
        : QString("Run of %1 files").arg(m_paths.size());
}

std::optional<Mark> RunDocument::status() const
{
    auto worst = Mark::None;
    for (const auto& run : m_runs) {
        worst = std::max(worst, statusOf(*run).value_or(Mark::Note));
    }
    return m_runs.empty() || worst == Mark::Note ? std::nullopt : std::optional(worst);
}

void RunDocument::reload()
{
    m_prepareJob.cancel();
    m_runs.clear();
    setOrigins(m_paths);
    showLoading("Looking for checkpoints and logs…", m_indexJob);
    setPaths(m_paths);
}

void RunDocument::setPaths(const QStringList& paths)
{
    m_paths = paths;
    setOrigins(paths);
    m_measureJob.cancel();
    m_isUnfinished = false;
    index();
}

void RunDocument::poll()
{
    // A full look finds what the pulse does not: a new run, or an old checkpoint that was written over.
    constexpr int kPollsBetweenFullLooks = 30;
    if (m_runs.empty() || m_indexJob.isRunning() || m_measureJob.isRunning() || !mayPoll()) {
        return;
    }
    // Every 2 s on a disk, 6 s over ssh, and 30 s where requests may be counted or paid for.
    if (++m_ticksSincePoll < (std::ranges::any_of(m_paths, isOverHttp) ? 15 : needsServer() ? 3 : 1)) {
        return;
    }
    m_ticksSincePoll = 0;
    for (const auto& path : m_paths) {
        lookAgainAt(toPath(path));
    }
    m_indexJob.start([runs = m_runs] { return pulseOfAll(runs); },
        [this](const std::string& pulse) {
            if (std::exchange(m_pulse, pulse) != pulse || ++m_quietPolls == kPollsBetweenFullLooks) {
                index();
            }
        },
        [this](const Failure& failure) {
            if (failure.kind == ErrorKind::Unreachable) {
                showWorkFailure(failure);
            }
        });
}

void RunDocument::stopPolling()
{
    m_indexJob.cancel();
}

void RunDocument::goOn()
{
    // If measuring was cut short, it takes over, and the next poll finds what is new.
    m_pulse.clear();
    index();
}

void RunDocument::index()
{
    m_quietPolls = 0;
    std::vector<std::string> paths;
    std::ranges::transform(m_paths, std::back_inserter(paths), toPath);
    m_indexJob.start(
        [this, paths, isSeveral = m_isSeveral, earlier = m_runs](const Job::Post& post) {
            return indexRuns(isSeveral ? layoutsOfRuns(paths) : std::vector{layoutOfRun(paths)}, earlier,
                [&](std::vector<RunPtr> sketches) {
                    post([this, runs = std::move(sketches)] { adopt(runs); });
                });
        },
        [this](std::vector<RunPtr> runs) {
            const bool isNew = runs != m_runs;
            if (isNew) {
                adopt(std::move(runs));
            }
            if (!m_isUnfinished && (isNew || !std::ranges::all_of(m_runs, &Run::isMeasured))) {
                std::uint64_t fetched = 0;
                for (const auto& run : m_runs) {
                    fetched += bytesToMeasure(*run);
                }
                offerFetch(fetched, "To check the values of the checkpoints, they must come from the server.",
                    [this] { startMeasuring(); });
            }
        },
        [this](const Failure& failure) {
            if (m_page && failure.kind == ErrorKind::Unreachable) {
                showWorkFailure(failure);
            } else if (m_page) {
                showIdle(oneLine(failure.message.toStdString()));
            } else {
                m_prepareJob.cancel();
                m_runs.clear();
                showFailure(failure);
            }
        });
}

void RunDocument::startMeasuring()
{
    m_indexJob.cancel();
    m_isUnfinished = true;
    const auto progress = std::make_shared<std::array<Progress, 2>>();
    (*progress)[0].total = m_runs.size();
    showWork(
        "Reading values", m_measureJob,
        [progress] {
            return (*progress)[0].fraction()
                + (*progress)[1].fraction() / static_cast<double>((*progress)[0].total);
        },
        [this] { startMeasuring(); });
    m_measureJob.start(
        [this, runs = m_runs, progress](const Job::Post& post) mutable {
            using Clock = std::chrono::steady_clock;
            auto lastPost = Clock::now();
            for (auto& shown : runs) {
                if (!shown->isMeasured()) {
                    auto run = *shown;
                    const auto share = [&] {
                        shown = std::make_shared<const Run>(run);
                        // Small runs are measured far faster than they are worth drawing.
                        if (Clock::now() - lastPost > std::chrono::milliseconds(500)) {
                            lastPost = Clock::now();
                            post([this, runs] { adopt(runs); });
                        }
                    };
                    measureRun(run, liveRunOptions(), (*progress)[1], share);
                    share();
                }
                (*progress)[1].done = 0;
                ++(*progress)[0].done;
            }
            return runs;
        },
        [this](std::vector<RunPtr> runs) {
            m_isUnfinished = false;
            adopt(std::move(runs));
            showIdle(m_runs.front()->folder.empty() ? "All values read" : "Watching for new checkpoints");
        },
        [this](const Failure& failure) { showWorkFailure(failure); });
}

void RunDocument::adopt(std::vector<RunPtr> runs)
{
    releaseInBackground(std::make_shared<const std::vector<RunPtr>>(std::exchange(m_runs, std::move(runs))));
    prepare();
}

void RunDocument::prepare()
{
    m_hasUnshown = m_prepareJob.isRunning();
    if (m_hasUnshown) {
        return;
    }
    m_prepareJob.start([runs = m_runs, goal = m_goal,
                           isSeveral = m_isSeveral] { return PreparedRuns::of(runs, goal, isSeveral); },
        [this](PreparedRuns prepared) {
            if (!m_page) {
                m_page = m_isSeveral ? static_cast<TimelinePage*>(new RunsPage) : new RunPage;
                connect(m_page, &TimelinePage::fileChosen, this, &RunDocument::fileChosen);
                connect(m_page, &TimelinePage::runChosen, this, &RunDocument::runChosen);
                connect(m_page, &TimelinePage::pairChosen, this, &RunDocument::pairChosen);
                connect(m_page, &TimelinePage::goalChosen, this, [this](const QString& goal) {
                    m_goal = goal.isEmpty() ? std::nullopt : std::optional(parseGoal(goal.toStdString()));
                    prepare();
                });
            }
            std::size_t checkpoints = 0;
            for (const auto& run : prepared.set->runs) {
                checkpoints += run->stepCount();
            }
            const auto status = (m_isSeveral ? counted(prepared.set->runs.size(), "run") + ", " : "")
                + counted(checkpoints, "checkpoint");
            m_page->present(std::move(prepared));
            showBody(m_page, qs(status) + (m_paths.size() == 1 ? " in " + m_paths.front() : ""));
            if (m_hasUnshown) {
                prepare();
            }
        },
        [this](const Failure& failure) { showWorkFailure(failure); });
}

std::function<Report()> RunDocument::reporter() const
{
    return m_page ? m_page->reporter() : nullptr;
}

bool RunDocument::select(const QString& tensor)
{
    auto* page = qobject_cast<RunPage*>(m_page);
    if (page != nullptr) {
        page->showTensor(tensor);
    }
    return page != nullptr;
}

} // namespace ckptview::ui
