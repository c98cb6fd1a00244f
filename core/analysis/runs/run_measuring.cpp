#include "core/analysis/runs/errands.h"
#include "core/analysis/runs/measure_batch.h"
#include "core/analysis/runs/measure_cache.h"
#include "core/analysis/runs/run_events.h"
#include "core/analysis/runs/run_logs.h"
#include "core/analysis/runs/run_order.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/layouts/opening.h"
#include "core/remote/locations.h"

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// One checkpoint in each batch is read twice, so this many make that an eighth more at most.
constexpr std::size_t kMostInBatch = 8;
/// Bounds the memory of the indexes that are open together.
constexpr std::size_t kMostTensorsInBatch = 200'000;

/// A host takes as many of these as it gets through in a second, since each request is a round trip.
constexpr std::size_t kMostOfferedToHost = 256;

/// Measures batch after batch, and keeps the last checkpoint open for the next.
class BatchMeasurer {
public:
    explicit BatchMeasurer(const RunOptions& options)
        : m_options(options)
    {
    }

    /// Takes as many of `paths` as make one batch.
    MeasuredPaths measure(const std::string& earlierPath, std::span<const std::string> paths)
    {
        std::optional<std::size_t> opening = 0;
        try {
            const auto earlier = earlierPath.empty() ? nullptr
                : earlierPath == m_lastPath          ? m_last
                                                     : open(earlierPath);
            std::vector<SurveyPtr> surveys;
            for (std::size_t tensors = 0;
                surveys.size() < std::min(paths.size(), m_mostInBatch) && tensors < kMostTensorsInBatch;) {
                opening = surveys.size() + 1;
                surveys.push_back(open(paths[surveys.size()]));
                tensors += surveys.back()->facts.size();
            }
            opening = surveys.size() == 1 ? opening : std::nullopt;
            MeasuredPaths measured{measureBatch(earlier, surveys)};
            m_lastPath = paths[surveys.size() - 1];
            m_last = surveys.back();
            return measured;
        } catch (const Error& error) {
            if (error.isOutage()) {
                throw;
            }
            if (!opening) {
                // One at a time, the fault shows whose it is.
                m_mostInBatch = 1;
                return measure(earlierPath, paths);
            }
            const auto& path = *opening == 0 ? earlierPath : paths[*opening - 1];
            return {{},
                MeasuredPaths::Fault{*opening, error.kind() == ErrorKind::Changed || !versionAt(path),
                    error.location() == path ? error.cause() : error.what()}};
        }
    }

private:
    SurveyPtr open(const std::string& path) const
    {
        return surveyOf(openCheckpoint(path), m_options.forSurvey());
    }

    const RunOptions& m_options;
    std::size_t m_mostInBatch = kMostInBatch;
    std::string m_lastPath;
    SurveyPtr m_last;
};

/// One pass over the checkpoints that lack measures, in the order that they have now.
class MeasuringPass {
public:
    MeasuringPass(Run& run, const RunOptions& options)
        : m_points(run.points)
        , m_options(options)
        , m_predecessors(predecessorsIn(run.points))
        , m_host(hostOf(run.layout))
        , m_measurer(options)
    {
    }

    bool isPending(std::size_t at) const { return m_points[at].isUsable() && !m_points[at].measures; }

    /// Measures the checkpoint at `first`, and some that follow it if they are pending too. Returns
    /// false if one proved unusable, which changes what the others are measured from.
    bool measureFrom(std::size_t first)
    {
        const auto batch = pendingFrom(first, m_host != nullptr ? kMostOfferedToHost : kMostInBatch);
        std::vector<std::string> paths;
        std::ranges::transform(
            batch, std::back_inserter(paths), [&](std::size_t at) { return m_points[at].path; });
        const auto* before = predecessorOf(first);
        const auto earlier = before != nullptr ? before->path : "";
        auto [measures, fault] = m_host != nullptr ? m_host->ask(kMeasureErrand, earlier, paths, m_options)
                                                   : m_measurer.measure(earlier, paths);
        if (m_host != nullptr) {
            m_host->require(measures.size() <= batch.size()
                && (fault ? fault->at <= batch.size() && (fault->at > 0 || before != nullptr)
                          : !measures.empty()));
        }
        for (std::size_t i = 0; i < measures.size(); ++i) {
            saveMeasures(measures[i], m_points[batch[i]], predecessorOf(batch[i]), m_options);
            keepMeasures(m_points[batch[i]], std::move(measures[i]), predecessorOf(batch[i]));
        }
        if (fault) {
            blame(m_points[fault->at == 0 ? *m_predecessors[first] : batch[fault->at - 1]], *fault);
        }
        return !fault;
    }

private:
    const RunPoint* predecessorOf(std::size_t at) const
    {
        const auto before = m_predecessors[at];
        return before ? &m_points[*before] : nullptr;
    }

    /// As long as each is measured from the one before.
    std::vector<std::size_t> pendingFrom(std::size_t first, std::size_t most) const
    {
        std::vector<std::size_t> batch{first};
        for (auto at = first + 1; at < m_points.size() && batch.size() < most; ++at) {
            if (!m_points[at].isStep() || !m_points[at].isUsable()) {
                continue;
            }
            if (m_predecessors[at] != batch.back() || !isPending(at)) {
                break;
            }
            batch.push_back(at);
        }
        return batch;
    }

    /// In a live run, a file that changes or goes under us is looked at afresh next time.
    void blame(RunPoint& point, const MeasuredPaths::Fault& fault) const
    {
        point.measures.reset();
        point.isBeingWritten = m_options.isLive && fault.isInFlux;
        if (point.isBeingWritten) {
            point.fingerprint.clear();
        } else {
            point.error = fault.cause.empty() ? "it cannot be read" : fault.cause;
        }
    }

    std::vector<RunPoint>& m_points;
    const RunOptions& m_options;
    std::vector<std::optional<std::size_t>> m_predecessors;
    const Host* m_host;
    BatchMeasurer m_measurer;
};

} // namespace

MeasuredPaths measureSome(
    const std::string& earlier, const std::vector<std::string>& paths, const RunOptions& options)
{
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    BatchMeasurer measurer(options);
    MeasuredPaths all;
    for (std::size_t done = 0;
        done < paths.size() && !all.fault && (done == 0 || std::chrono::steady_clock::now() < end);
        done = all.measures.size()) {
        auto batch = measurer.measure(done == 0 ? earlier : paths[done - 1], std::span(paths).subspan(done));
        std::ranges::move(batch.measures, std::back_inserter(all.measures));
        all.fault = batch.fault;
        if (all.fault) {
            all.fault->at += done;
        }
    }
    return all;
}

void measureRun(
    Run& run, const RunOptions& options, Progress& progress, const std::function<void()>& meanwhile)
{
    using Clock = std::chrono::steady_clock;
    progress.total = run.points.size();
    auto lastShown = Clock::now();
    // A file that was taken for a copy and is none joins the timeline, which takes another pass.
    while (!run.isMeasured()) {
        takeCachedMeasures(run.points, options);
        MeasuringPass pass(run, options);
        bool isWhole = true;
        for (std::size_t at = 0; at < run.points.size() && isWhole; ++at) {
            throwIfCancelled();
            progress.done = at;
            isWhole = !pass.isPending(at) || pass.measureFrom(at);
            if (meanwhile && Clock::now() - lastShown > std::chrono::milliseconds(300)) {
                findEvents(run);
                meanwhile();
                lastShown = Clock::now();
            }
        }
        orderPoints(run.points);
        dropStaleMeasures(run.points);
    }
    progress.done = run.points.size();
    findEvents(run);
}

} // namespace ckptview
