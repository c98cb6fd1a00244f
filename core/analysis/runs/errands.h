#pragma once

#include "core/analysis/runs/run_distance.h"
#include "core/layouts/errands.h"
#include "core/numerics/errands.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace ckptview {

// The steps of reading a run that touch its files. Each takes and gives plain data, so that it can run on a
// host.

/// A checkpoint to look at, with what is known of it.
struct PointQuery {
    std::string path;
    std::string file;
    /// Absent if it is new.
    std::optional<std::string> fingerprint;
    bool isBeingWritten = false;
};

struct PointNews {
    bool isFresh = false;
    /// Nothing if what is known still holds.
    std::optional<RunPoint> point;
};

std::vector<PointNews> lookAtPoints(const std::vector<PointQuery>& queries, const RunOptions& options);

/// Of each path, to so many levels of folders below it.
std::string pulseAt(const std::vector<std::pair<std::string, int>>& places);

using SettingsFound = std::pair<Datum::Map, std::vector<LogProblem>>;
/// From the files of settings, and from the first and the last checkpoint if `ends` has them.
SettingsFound settingsAt(
    const std::vector<std::string>& files, const std::vector<std::string>& ends, const RunOptions& options);

struct MeasuredPaths {
    struct Fault {
        /// 0 for the checkpoint before them, and from 1 on for the paths.
        std::size_t at = 0;
        /// It changed or went while it was read.
        bool isInFlux = false;
        std::string cause;
    };

    /// Of the first few; none only with a fault.
    std::vector<RunMeasures> measures;
    std::optional<Fault> fault;
};

/// Measures consecutive checkpoints for about a second. `earlier` is the one before them, or "".
MeasuredPaths measureSome(
    const std::string& earlier, const std::vector<std::string>& paths, const RunOptions& options);

/// Fills in the steps, which name their files.
std::vector<StepDistance> compareSteps(
    std::vector<StepDistance> steps, const RunOptions& options, Progress& progress);

/// For each checkpoint; none where it has no finite values of that name.
std::vector<std::vector<double>> quantilesAt(
    const std::vector<std::string>& paths, const std::string& name, const RunOptions& options);

/// What we hold of a run's logs, so that a host sends only what was appended.
struct LogsKnown {
    std::vector<std::string> paths;
    std::vector<FileIdentity> versions;
    /// The length of each curve, and its digest.
    std::vector<std::pair<std::size_t, std::uint64_t>> curves;
};

struct LogNews {
    std::vector<std::string> paths;
    std::vector<FileIdentity> versions;
    /// Each curve lacks as many of its first points as are `kept` of the one at its position.
    Log log;
    std::vector<std::size_t> kept;
};

/// Nothing if the files are as they were.
std::optional<LogNews> logNewsOf(const RunLayout& layout, bool isLive, const LogsKnown& known);

constexpr Errand<std::vector<PointNews>(std::vector<PointQuery>, RunOptions)> kLookAtPointsErrand{
    "lookAtPoints"};
constexpr Errand<std::string(std::vector<std::pair<std::string, int>>)> kPulseErrand{"pulse", true};
constexpr Errand<SettingsFound(std::vector<std::string>, std::vector<std::string>, RunOptions)>
    kSettingsErrand{"settings"};
constexpr Errand<MeasuredPaths(std::string, std::vector<std::string>, RunOptions)> kMeasureErrand{"measure"};
constexpr Errand<std::vector<StepDistance>(std::vector<StepDistance>, RunOptions)> kCompareStepsErrand{
    "compareSteps"};
constexpr Errand<std::vector<std::vector<double>>(std::vector<std::string>, std::string, RunOptions)>
    kQuantilesErrand{"quantiles"};
constexpr Errand<std::optional<LogNews>(RunLayout, bool, LogsKnown)> kLogsErrand{"logs"};

constexpr StepAxis lastOf(StepAxis /*any*/)
{
    return StepAxis::Row;
}

constexpr LogProblem::Level lastOf(LogProblem::Level /*any*/)
{
    return LogProblem::Level::Fault;
}

/// A point travels before it is measured.
inline void putValue(WireWriter& /*out*/, const std::shared_ptr<const RunMeasures>& /*measures*/) { }
inline void takeValue(WireReader& /*in*/, std::shared_ptr<const RunMeasures>& /*measures*/) { }

CKPTVIEW_WIRE(RunOptions, model, cacheFolder, isLive, leastCachedBytes, view)
CKPTVIEW_WIRE(Goal, metric, isLowerBetter)
CKPTVIEW_WIRE(RunPoint, path, file, fingerprint, sizeBytes, epoch, step, atEpoch, atStep, isNumbered,
    learningRate, lossScale, metrics, schedulerCounts, contents, monitored, loggedStepOffset,
    countsEpochsFromZero, hasModel, modelIsAverage, error, isBeingWritten, isFresh, measures, digest, sameAs,
    mayBeCopy, suspect)
CKPTVIEW_WIRE(PointQuery, path, file, fingerprint, isBeingWritten)
CKPTVIEW_WIRE(PointNews, isFresh, point)
CKPTVIEW_WIRE(WeightSums, squares, earlierSquares, laterSquares, products, squaredGaps, nonFinite)
CKPTVIEW_WIRE(TensorMeasure, name, sums, isParameter, isCompared, isMatrix, resolution)
CKPTVIEW_WIRE(RunMeasures, after, whole, tensors, digest, weightsMoved, averageMoved, optimizerSteps,
    deadUnits, errors, damage)
CKPTVIEW_WIRE(MeasuredPaths::Fault, at, isInFlux, cause)
CKPTVIEW_WIRE(MeasuredPaths, measures, fault)
CKPTVIEW_WIRE(StepDistance, step, pathA, pathB, fileA, fileB, whole, tensors, isIdentical, unpaired, error)
CKPTVIEW_WIRE(Curve, name, source, axis, steps, values, epochs)
CKPTVIEW_WIRE(LogProblem, level, source, line, cause)
CKPTVIEW_WIRE(Log, curves, problems)
CKPTVIEW_WIRE(LogsKnown, paths, versions, curves)
CKPTVIEW_WIRE(LogNews, paths, versions, log, kept)

inline bool isSound(const RunPoint& point, const WireReader& in)
{
    const auto isPosition = [](std::optional<double> place) { return !place || std::isfinite(*place); };
    return in.isOnHost(point.path) && !point.sameAs && !point.mayBeCopy && !point.digest
        && isPosition(point.atStep) && isPosition(point.atEpoch);
}

inline bool isSound(const StepDistance& step, const WireReader& in)
{
    return in.isOnHost(step.pathA) && in.isOnHost(step.pathB) && std::isfinite(step.step);
}

inline bool isSound(const LogNews& news, const WireReader& in)
{
    return news.paths.size() == news.versions.size() && news.kept.size() == news.log.curves.size()
        && std::ranges::all_of(news.paths, [&](const std::string& path) { return in.isOnHost(path); });
}

} // namespace ckptview
