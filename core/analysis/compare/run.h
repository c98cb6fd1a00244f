#pragma once

#include "core/analysis/survey.h"
#include "core/numerics/pool.h"

namespace ckptview {

/// Sums over parameters. The change is from the checkpoint before, where both are finite.
struct WeightSums {
    std::string module;
    double squares = 0;
    double earlierSquares = 0;
    double squaredGaps = 0;
    std::uint64_t nonFinite = 0;

    double l2() const;
    std::optional<double> relativeChange() const;
};

/// What only reading the values tells.
struct RunMeasures {
    /// Its `nonFinite` counts every role.
    WeightSums whole;
    std::vector<WeightSums> modules;
    /// Its findings of severity error, a sentence for each kind.
    std::vector<std::string> errors;
};

struct RunPoint {
    std::string path;
    /// Relative to the run's folder.
    std::string file;
    /// Changes whenever the checkpoint's files do.
    std::string fingerprint;
    Datum epoch;
    Datum step;
    std::optional<double> learningRate;
    std::optional<double> lossScale;
    std::vector<std::pair<std::string, double>> metrics;
    bool hasModel = false;
    /// Why it cannot be read.
    std::string error;
    /// It is incomplete, but changed moments ago: the trainer is probably still writing it.
    bool isBeingWritten = false;
    std::optional<RunMeasures> measures;
    std::vector<std::string> suspect;

    /// Everything that is wrong with it.
    std::vector<std::string> problems() const;
};

struct Run {
    /// Empty for a list of files.
    std::string folder;
    /// In training order.
    std::vector<RunPoint> points;

    bool isMeasured() const;
    std::optional<std::size_t> firstBad() const;
    /// Known only once everything up to the first bad checkpoint is measured.
    std::optional<std::size_t> lastGood() const;
};

using RunPtr = std::shared_ptr<const Run>;

struct RunOptions {
    std::optional<std::string> model;
    /// Where measures are kept between runs; "" for nowhere.
    std::string cacheFolder;
    /// Whether a fresh, incomplete checkpoint counts as being written rather than as damaged.
    bool isLive = false;
};

/// Reads only the indexes of one folder or of several files. Checkpoints that are unchanged since
/// `earlier` are taken from it.
Run indexRun(const std::vector<std::string>& paths, const RunOptions& options, const Run* earlier = nullptr);

/// Reads the values of the checkpoints that lack measures, two files open at a time.
void measureRun(
    Run& run, const RunOptions& options, Progress& progress, const std::function<void()>& afterEach = {});

/// Where the run first went wrong and where to resume, in a few sentences.
std::string verdictOf(const Run& run);

} // namespace ckptview
