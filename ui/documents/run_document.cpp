#include "ui/documents/run_document.h"

#include "core/io/text.h"
#include "core/report/run_report.h"
#include "ui/look.h"
#include "ui/pages/run_page.h"

#include <chrono>

namespace ckptview::ui {
namespace {

RunOptions liveRunOptions()
{
    return {.cacheFolder = cacheFolder(), .isLive = true};
}

bool isSameVersion(const RunPoint& a, const RunPoint& b)
{
    return a.path == b.path && a.fingerprint == b.fingerprint && a.isBeingWritten == b.isBeingWritten;
}

} // namespace

RunDocument::RunDocument(QStringList paths)
    : m_paths(std::move(paths))
{
    m_poller.setInterval(2000);
    connect(&m_poller, &QTimer::timeout, this, [this] {
        if (m_run && !m_indexJob.isRunning() && !m_measureJob.isRunning()) {
            lookForChanges();
        }
    });
    m_poller.start();
    reload();
}

QString RunDocument::title() const
{
    return m_paths.size() == 1 ? "Run: " + oneLine(fileNameOf(toPath(m_paths.front())))
                               : QString("Run of %1 files").arg(m_paths.size());
}

void RunDocument::reload()
{
    m_measureJob.cancel();
    m_run.reset();
    m_isUnfinished = false;
    showLoading("Reading the checkpoints' indexes…", m_indexJob);
    lookForChanges();
}

void RunDocument::lookForChanges()
{
    std::vector<std::string> paths;
    std::ranges::transform(m_paths, std::back_inserter(paths), toPath);
    m_indexJob.start(
        [paths, earlier = m_run] {
            return std::make_shared<const Run>(indexRun(paths, liveRunOptions(), earlier.get()));
        },
        [this](RunPtr run) {
            if (m_run && std::ranges::equal(m_run->points, run->points, isSameVersion)) {
                return;
            }
            present(std::move(run));
            if (!m_isUnfinished) {
                startMeasuring();
            }
        },
        [this](const Failure& failure) {
            if (m_run) {
                showIdle(oneLine(failure.message.toStdString()));
            } else {
                showFailure(failure);
            }
        });
}

void RunDocument::startMeasuring()
{
    m_indexJob.cancel();
    m_isUnfinished = true;
    const auto progress = std::make_shared<Progress>();
    showWork(
        "Reading values", m_measureJob, [progress] { return progress->fraction(); },
        [this] { startMeasuring(); });
    m_measureJob.start(
        [this, start = m_run, progress](const Job::Post& post) {
            auto run = *start;
            // Cached measures arrive far faster than they are worth drawing.
            auto lastPost = std::chrono::steady_clock::now();
            measureRun(run, liveRunOptions(), *progress, [&] {
                if (std::chrono::steady_clock::now() - lastPost < std::chrono::milliseconds(200)) {
                    return;
                }
                lastPost = std::chrono::steady_clock::now();
                post([this, soFar = std::make_shared<const Run>(run)] { present(soFar); });
            });
            return std::make_shared<const Run>(std::move(run));
        },
        [this](RunPtr run) {
            m_isUnfinished = false;
            present(std::move(run));
            showIdle(m_run->folder.empty() ? "All values read" : "Watching for new checkpoints");
        },
        [this](const Failure& failure) { showWorkFailure(failure); });
}

void RunDocument::present(RunPtr run)
{
    m_run = std::move(run);
    if (!m_page) {
        m_page = new RunPage;
        connect(m_page, &RunPage::fileChosen, this, &RunDocument::fileChosen);
        connect(m_page, &RunPage::pairChosen, this, &RunDocument::pairChosen);
    }
    m_page->present(m_run);
    showBody(m_page,
        qs(counted(m_run->points.size(), "checkpoint"))
            + (m_run->folder.empty() ? "" : " in " + oneLine(m_run->folder)));
}

std::function<Report()> RunDocument::reporter() const
{
    if (!m_run) {
        return {};
    }
    return [run = m_run] { return runReport(run); };
}

} // namespace ckptview::ui
