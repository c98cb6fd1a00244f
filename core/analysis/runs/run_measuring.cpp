#include "core/analysis/runs/measure_batch.h"
#include "core/analysis/runs/measure_cache.h"
#include "core/analysis/runs/run_events.h"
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

/// One pass over the checkpoints that lack measures, in the order that they have now.
class MeasuringPass {
public:
    MeasuringPass(Run& run, const RunOptions& options)
        : m_points(run.points)
        , m_options(options)
        , m_predecessors(predecessorsIn(run.points))
    {
    }

    bool isPending(std::size_t at) const { return m_points[at].isUsable() && !m_points[at].measures; }

    /// Measures the checkpoint at `first`, and those that follow it if they are pending too. Returns
    /// false if one proved unusable, which changes what the others are measured from.
    bool measureFrom(std::size_t first)
    {
        if (takeFromCache(first)) {
            return true;
        }
        std::size_t opening = first;
        std::vector<std::size_t> batch;
        try {
            SurveyPtr earlier;
            if (const auto before = m_predecessors[first]) {
                opening = *before;
                earlier = m_lastAt == before ? m_last : open(*before);
            }
            std::vector<SurveyPtr> surveys;
            for (std::size_t at = first, tensors = 0;
                at < m_points.size() && batch.size() < m_mostInBatch && tensors < kMostTensorsInBatch; ++at) {
                if (at != first && !(m_points[at].isStep() && m_points[at].isUsable())) {
                    continue;
                }
                if (at != first
                    && (m_predecessors[at] != batch.back() || !isPending(at) || takeFromCache(at))) {
                    break;
                }
                surveys.push_back(open(opening = at));
                tensors += surveys.back()->facts.size();
                batch.push_back(at);
            }
            opening = batch.size() == 1 ? first : m_points.size();
            auto measures = measureBatch(earlier, surveys);
            for (std::size_t i = 0; i < batch.size(); ++i) {
                saveMeasures(measures[i], m_points[batch[i]], predecessorOf(batch[i]), m_options);
                keep(batch[i], std::move(measures[i]));
            }
            m_lastAt = batch.back();
            m_last = surveys.back();
            return true;
        } catch (const Error& error) {
            if (error.isOutage()) {
                throw;
            }
            if (opening == m_points.size()) {
                // One at a time, the fault shows whose it is.
                m_mostInBatch = 1;
                return measureFrom(first);
            }
            blame(m_points[opening], error);
            return false;
        }
    }

private:
    const RunPoint* predecessorOf(std::size_t at) const
    {
        const auto before = m_predecessors[at];
        return before ? &m_points[*before] : nullptr;
    }

    SurveyPtr open(std::size_t at) const
    {
        return surveyOf(openCheckpoint(m_points[at].path), m_options.forSurvey());
    }

    void keep(std::size_t at, RunMeasures measures)
    {
        measures.after = afterText(predecessorOf(at));
        m_points[at].digest = measures.digest;
        m_points[at].measures = std::make_shared<const RunMeasures>(std::move(measures));
    }

    bool takeFromCache(std::size_t at)
    {
        auto cached = loadMeasures(m_points[at], predecessorOf(at), m_options);
        if (cached) {
            keep(at, std::move(*cached));
        }
        return cached.has_value();
    }

    /// In a live run, a file that changes or goes under us is looked at afresh next time.
    void blame(RunPoint& point, const Error& error) const
    {
        point.measures.reset();
        point.isBeingWritten =
            m_options.isLive && (error.kind() == ErrorKind::Changed || !versionAt(point.path));
        if (point.isBeingWritten) {
            point.fingerprint.clear();
        } else {
            point.error = error.location() == point.path ? error.cause() : error.what();
        }
    }

    std::vector<RunPoint>& m_points;
    const RunOptions& m_options;
    std::vector<std::optional<std::size_t>> m_predecessors;
    std::size_t m_mostInBatch = kMostInBatch;
    std::optional<std::size_t> m_lastAt;
    SurveyPtr m_last;
};

} // namespace

void measureRun(
    Run& run, const RunOptions& options, Progress& progress, const std::function<void()>& meanwhile)
{
    using Clock = std::chrono::steady_clock;
    progress.total = run.points.size();
    auto lastShown = Clock::now();
    // A file that was taken for a copy and is none joins the timeline, which takes another pass.
    while (!run.isMeasured()) {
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
