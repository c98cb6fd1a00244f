#pragma once

#include "core/analysis/findings.h"
#include "core/analysis/survey.h"
#include "core/layouts/run_finder.h"
#include "core/logs/log.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

/// Sums over parameters. The change is from another checkpoint, where both are finite.
struct WeightSums {
    double squares = 0;
    double earlierSquares = 0;
    /// `squares`, of only the values that were compared.
    double laterSquares = 0;
    double products = 0;
    double squaredGaps = 0;
    std::uint64_t nonFinite = 0;

    void add(const WeightSums& other);
    double l2() const;
    std::optional<double> relativeChange() const;
    std::optional<double> cosine() const;
};

struct TensorMeasure {
    std::string name;
    /// Its `nonFinite` includes its optimizer state's.
    WeightSums sums;
    bool isParameter = true;
    bool isCompared = false;
    bool isMatrix = false;
    /// The relative change below which its dtype may show none.
    double resolution = 0;
};

/// The sums by module, for the first `depth` parts of the names.
std::vector<std::pair<std::string, WeightSums>> sumsByModule(
    const std::vector<TensorMeasure>& tensors, unsigned depth);
/// The deepest level of modules that a heat map can show.
unsigned heatMapDepth(const std::vector<TensorMeasure>& tensors);

/// What only reading the values tells.
struct RunMeasures {
    /// The path and fingerprint of the checkpoint that changes are measured from.
    std::string after;
    /// Its `nonFinite` counts every role.
    WeightSums whole;
    /// The model's parameters, and any buffer of it that is not finite.
    std::vector<TensorMeasure> tensors;
    /// Equal for checkpoints whose models have the same values.
    std::uint64_t digest = 0;
    /// Whether any trained network, or any average, changed; nothing where there is none to compare.
    std::optional<bool> weightsMoved;
    std::optional<bool> averageMoved;
    /// For each optimizer, the highest step that its parameters have taken; NaN if it keeps none.
    std::vector<double> optimizerSteps;
    /// Parameters with rows that get no gradient, and how many.
    std::vector<std::pair<std::string, std::uint64_t>> deadUnits;
    /// Its findings of severity error, a sentence for each kind.
    std::vector<std::string> errors;
    /// The first of them that is about the files and not the values.
    std::string damage;
};

/// A metric, and which way is better.
struct Goal {
    std::string metric;
    bool isLowerBetter = true;
};

struct RunPoint {
    std::string path;
    /// Relative to the folder that was opened.
    std::string file;
    /// Changes whenever the checkpoint's files do.
    std::string fingerprint;
    std::uint64_t sizeBytes = 0;
    Datum epoch;
    Datum step;
    /// The same, or else as the name gives them.
    std::optional<double> atEpoch;
    std::optional<double> atStep;
    /// Its name holds a count, unlike "best.pth".
    bool isNumbered = false;
    std::optional<double> learningRate;
    std::optional<double> lossScale;
    std::vector<std::pair<std::string, double>> metrics;
    std::vector<double> schedulerCounts;
    /// What it has beside the model: "optimizer", and the keys of a folder's parts.
    std::set<std::string> contents;
    /// What the trainer chose its best checkpoint by.
    std::optional<Goal> monitored;
    /// What to add to its step, or its epoch, to have the one that the trainer logged it under.
    int loggedStepOffset = 0;
    bool countsEpochsFromZero = false;
    bool hasModel = false;
    bool modelIsAverage = false;
    /// Why it cannot be read.
    std::string error;
    /// It is incomplete, but changed moments ago: the trainer is probably still writing it.
    bool isBeingWritten = false;
    bool isFresh = false;

    std::shared_ptr<const RunMeasures> measures;
    /// That of its measures, which it outlasts when only the checkpoint before has changed.
    std::optional<std::uint64_t> digest;
    /// For a copy, the position of the numbered checkpoint with the same step and weights.
    std::optional<std::size_t> sameAs;
    /// It could be one, and its values have not told yet.
    bool mayBeCopy = false;
    std::vector<std::string> suspect;

    bool isUsable() const { return error.empty() && !isBeingWritten; }
    /// Whether it is a point of the timeline.
    bool isStep() const { return !sameAs && !mayBeCopy; }
    std::optional<double> savedMetric(std::string_view name) const;
    /// Everything that is wrong with it.
    std::vector<std::string> problems() const;
};

enum class EventCode : std::uint8_t {
    Diverged,
    Incomplete,
    WeightsReset,
    OptimizerReset,
    ScheduleReset,
    Frozen,
    Stalled,
    EmaStale,
    DeadUnits,
    LogSpike,
};
/// As in the JSON output: "optimizer_reset".
std::string_view nameOf(EventCode code);
/// For people: "Optimizer reset".
std::string_view titleOf(EventCode code);

struct RunEvent {
    EventCode code = EventCode::Diverged;
    Severity severity = Severity::Warning;
    /// The first checkpoint that shows it; nothing if only the log after the last one does.
    std::optional<std::size_t> point;
    /// What happened, with its evidence.
    std::string seen;
    /// What to do.
    std::string advice;
    std::vector<std::string> tensors;
    /// Where a log has the bad value.
    std::optional<double> loggedAt;
    StepAxis loggedAxis = StepAxis::Step;

    std::string message() const { return seen + " " + advice; }
};

/// A run's logs as they were last read.
struct RunLogs;

struct Run {
    /// Empty for a list of files.
    std::string folder;
    RunLayout layout;
    /// In training order; a copy follows its original.
    std::vector<RunPoint> points;
    std::shared_ptr<const RunLogs> logs;
    /// The hyperparameters that it started with.
    Datum::Map settings;
    std::vector<LogProblem> settingsProblems;
    std::vector<RunEvent> events;
    /// False while only its logs are read.
    bool isIndexed = false;

    const Log& log() const;
    bool isMeasured() const;
    std::size_t stepCount() const;
    std::optional<std::size_t> firstBad() const;
    /// Known only once everything up to the first bad checkpoint is measured.
    std::optional<std::size_t> lastGood() const;
    /// The most severe event that is no note, the earliest of its severity; null if there is none.
    const RunEvent* worstEvent() const;
};
using RunPtr = std::shared_ptr<const Run>;

struct RunOptions {
    std::optional<std::string> model;
    /// Where measures are kept between runs; "" for nowhere.
    std::string cacheFolder;
    /// Whether a fresh, incomplete checkpoint counts as being written rather than as damaged.
    bool isLive = false;
    /// A smaller checkpoint is quicker to read again than to keep the measures of.
    std::uint64_t leastCachedBytes = 0;
    View view = View::Decoded;

    SurveyOptions forSurvey() const { return {.model = model, .view = view}; }
};

constexpr std::uint64_t kWorthCachingBytes = 4 << 20;

/// The layout of the run in one folder, or of several files. Throws Error for several runs.
RunLayout layoutOfRun(const std::vector<std::string>& paths);
/// Reads only its logs.
Run sketchRun(RunLayout layout, const RunOptions& options, const Run* earlier = nullptr);
/// Reads the checkpoints' indexes too. What is unchanged since `earlier` is taken from it. Where values would
/// have to be fetched, it also takes the cached measures, so that what is left to fetch is known.
Run indexRun(RunLayout layout, const RunOptions& options, const Run* earlier = nullptr);
Run indexRun(const std::vector<std::string>& paths, const RunOptions& options, const Run* earlier = nullptr);
/// Reads the values of the checkpoints that lack measures. `meanwhile` is called a few times a second
/// at most, with the run in a state that can be shown.
void measureRun(
    Run& run, const RunOptions& options, Progress& progress, const std::function<void()>& meanwhile = {});

/// What a few calls tell of the places where a live run changes: equal as long as nothing has happened
/// there. Only indexRun() notices an old checkpoint that is written over.
std::string pulseOf(const Run& run);
/// Whether they were made from the same versions of the same files.
bool isSameVersion(const Run& a, const Run& b);

/// Where the run first went wrong and where to resume, in a few sentences.
std::string verdictOf(const Run& run);

} // namespace ckptview
