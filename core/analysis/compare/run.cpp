#include "core/analysis/compare/run.h"

#include "core/analysis/compare/run_measures.h"
#include "core/conventions/words.h"
#include "core/formats/registry.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/members.h"
#include "core/layouts/opening.h"
#include "core/model/small_float.h"

#include <fmt/format.h>

#include <chrono>
#include <cmath>

namespace ckptview {
namespace {

/// A large save can pause for a while, on a busy network disk.
constexpr std::chrono::seconds kWritingPatience{120};

void addFingerprint(const std::string& path, int levels, std::string& fingerprint, std::int64_t& newest)
{
    const auto identity = identityOf(path).value_or(FileIdentity());
    fingerprint += fmt::format("{} {};", identity.sizeBytes, identity.modifiedNanoseconds);
    newest = std::max(newest, identity.modifiedNanoseconds);
    try {
        if (levels > 0 && isFolder(path)) {
            for (const auto& name : listFolder(path)) {
                addFingerprint(joinPath(path, name), levels - 1, fingerprint, newest);
            }
        }
    } catch (const Error&) {
        fingerprint += "unlisted";
    }
}

SurveyPtr openForRun(const std::string& path, const RunOptions& options)
{
    return surveyOf(openCheckpoint(path), {.model = options.model});
}

std::string causeOf(const Error& error, const std::string& path)
{
    return error.location() == path ? error.cause() : error.what();
}

RunPoint indexPoint(const std::string& path, std::string file, const RunOptions& options, const Run* earlier)
{
    RunPoint point{path, std::move(file)};
    std::int64_t newest = 0;
    addFingerprint(path, 2, point.fingerprint, newest);
    const auto age = std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(newest);
    const bool isFresh = options.isLive && age < kWritingPatience && age > -kWritingPatience;
    for (std::size_t i = 0; earlier != nullptr && i < earlier->points.size(); ++i) {
        if (const auto& known = earlier->points[i]; known.path == path
            && known.fingerprint == point.fingerprint && (!known.isBeingWritten || isFresh)) {
            return known;
        }
    }
    try {
        const auto survey = openForRun(path, options);
        const auto& training = survey->training;
        point.epoch = training.epoch.value;
        point.step = training.step.value;
        point.learningRate = training.learningRate();
        point.lossScale = training.scaler ? std::optional(training.scaler->scale) : std::nullopt;
        point.metrics = training.metrics;
        point.hasModel = survey->hasModel();
        point.isBeingWritten = isFresh && !survey->checkpoint->damage.empty();
    } catch (const Error& error) {
        point.isBeingWritten = isFresh;
        if (!isFresh) {
            point.error = causeOf(error, path);
        }
    }
    return point;
}

/// By step, else epoch, else name. A checkpoint without the number stays behind its neighbour by name.
void sortPoints(std::vector<RunPoint>& points)
{
    std::ranges::sort(points, naturalLess, &RunPoint::file);
    const auto numberOf = [](const Datum& counter) {
        return std::isnan(counter.number().value_or(0)) ? std::nullopt : counter.number();
    };
    const auto having = [&](Datum RunPoint::* counter) {
        return std::ranges::count_if(
            points, [&](const RunPoint& point) { return numberOf(point.*counter).has_value(); });
    };
    const auto counter =
        having(&RunPoint::step) >= having(&RunPoint::epoch) ? &RunPoint::step : &RunPoint::epoch;
    std::vector<std::tuple<double, double, std::size_t>> order;
    double place = -HUGE_VAL;
    double epoch = -HUGE_VAL;
    for (std::size_t i = 0; i < points.size(); ++i) {
        place = numberOf(points[i].*counter).value_or(place);
        epoch = numberOf(points[i].epoch).value_or(epoch);
        order.emplace_back(points[i].epoch.number() == -1 ? HUGE_VAL : place, epoch, i);
    }
    std::ranges::sort(order);
    std::vector<RunPoint> sorted;
    for (const auto& each : order) {
        sorted.push_back(std::move(points[std::get<2>(each)]));
    }
    points = std::move(sorted);
}

/// A batch's loss is noisy, so a jump must be large against both the recent values and the whole run.
bool isLossJump(double loss, const std::vector<double>& history)
{
    if (history.empty()) {
        return false;
    }
    const double recent =
        *std::max_element(history.end() - std::min<std::ptrdiff_t>(3, std::ssize(history)), history.end());
    return recent > 0 && loss > 3 * recent && loss > std::ranges::max(history) / 4;
}

void markSuspects(std::vector<RunPoint>& points)
{
    double peakScale = 0;
    double earlierNorm = 0;
    std::map<std::string, std::vector<double>> losses;
    for (auto& point : points) {
        point.suspect.clear();
        if (point.isBeingWritten) {
            continue;
        }
        if (const auto scale = point.lossScale) {
            peakScale = std::max(peakScale, *scale);
            if (*scale <= peakScale / 256) {
                point.suspect.push_back(
                    fmt::format("The loss scale fell to {}, from a peak of {}.", *scale, peakScale));
            } else if (!(*scale >= 1)) {
                point.suspect.push_back(fmt::format("The loss scale has collapsed to {}.", *scale));
            }
        }
        if (point.measures && point.hasModel) {
            const double norm = point.measures->whole.l2();
            if (earlierNorm > 0 && norm > 2 * earlierNorm) {
                point.suspect.push_back(fmt::format(
                    "The weight norm more than doubled, from {:.4g} to {:.4g}.", earlierNorm, norm));
            }
            earlierNorm = norm;
        }
        for (const auto& [key, loss] : point.metrics) {
            if (!isLossName(key)) {
                continue;
            }
            auto& history = losses[key];
            // Trainers start a loss at infinity until it is first evaluated.
            if (std::isnan(loss) ? !history.empty() || lastPart(key, '/') == "loss"
                                 : std::isinf(loss) && !history.empty()) {
                point.suspect.push_back(fmt::format("The saved {} is {}.", key, shortestDigits(loss)));
            } else if (isLossJump(loss, history)) {
                point.suspect.push_back(
                    fmt::format("The saved {} jumped from {:.4g} to {:.4g}.", key, history.back(), loss));
            }
            if (std::isfinite(loss)) {
                history.push_back(loss);
            }
        }
    }
}

bool isUsable(const RunPoint& point)
{
    return point.error.empty() && !point.isBeingWritten;
}

/// Those with non-finite values, or else those that moved most.
std::vector<std::string> modulesHit(const RunMeasures& measures)
{
    auto modules = measures.modules;
    const bool byCount = std::ranges::any_of(modules, &WeightSums::nonFinite);
    const auto harm = [&](const WeightSums& module) {
        return byCount ? static_cast<double>(module.nonFinite) : module.relativeChange().value_or(0);
    };
    std::erase_if(modules, [&](const WeightSums& module) { return !(harm(module) > 0); });
    std::ranges::stable_sort(modules, std::greater(), harm);
    std::vector<std::string> names;
    for (const auto& module : modules) {
        if (byCount || harm(module) >= harm(modules.front()) / 4) {
            names.push_back(module.module);
        }
    }
    return names;
}

} // namespace

double WeightSums::l2() const
{
    return std::sqrt(squares);
}

std::optional<double> WeightSums::relativeChange() const
{
    return earlierSquares > 0 ? std::optional(std::sqrt(squaredGaps / earlierSquares)) : std::nullopt;
}

std::vector<std::string> RunPoint::problems() const
{
    auto all = measures ? measures->errors : std::vector<std::string>();
    if (!error.empty()) {
        all.push_back(fmt::format("It cannot be read: {}.", error));
    }
    all.insert(all.end(), suspect.begin(), suspect.end());
    return all;
}

bool Run::isMeasured() const
{
    return std::ranges::all_of(
        points, [](const RunPoint& point) { return point.measures || !isUsable(point); });
}

std::optional<std::size_t> Run::firstBad() const
{
    for (std::size_t i = 0; i < points.size(); ++i) {
        if (!points[i].problems().empty()) {
            return i;
        }
    }
    return std::nullopt;
}

std::optional<std::size_t> Run::lastGood() const
{
    std::optional<std::size_t> last;
    for (std::size_t i = 0, end = firstBad().value_or(points.size()); i < end; ++i) {
        if (points[i].isBeingWritten) {
            continue;
        }
        if (!points[i].measures) {
            return std::nullopt;
        }
        last = i;
    }
    return last;
}

Run indexRun(const std::vector<std::string>& paths, const RunOptions& options, const Run* earlier)
{
    Run run;
    auto names = paths;
    if (paths.size() == 1 && isFolder(paths.front())) {
        run.folder = paths.front();
        names = checkpointsIn(Listing(locationOf(run.folder)));
        if (names.empty()) {
            throw Error(run.folder + ": this folder holds no run of checkpoints");
        }
    }
    for (const auto& name : names) {
        throwIfCancelled();
        if (run.folder.empty() && earlier == nullptr && !identityOf(name)) {
            throw Error(name + ": no such file or folder");
        }
        run.points.push_back(indexPoint(joinPath(run.folder, name), name, options, earlier));
    }
    // Beside checkpoints with weights, a file without any (an optimizer, a list of results) is no step of the
    // run.
    if (!run.folder.empty() && std::ranges::any_of(run.points, &RunPoint::hasModel)) {
        std::erase_if(run.points, [](const RunPoint& point) { return isUsable(point) && !point.hasModel; });
    }
    sortPoints(run.points);

    // A change is measured from the checkpoint before, so it holds only while that one is the same.
    const auto predecessorIn = [](const Run& in, const std::string& path) {
        std::string before;
        for (auto point = in.points.begin(); point != in.points.end() && point->path != path; ++point) {
            if (isUsable(*point)) {
                before = point->path + point->fingerprint;
            }
        }
        return before;
    };
    for (auto& point : run.points) {
        if (point.measures && earlier != nullptr
            && predecessorIn(run, point.path) != predecessorIn(*earlier, point.path)) {
            point.measures.reset();
        }
    }
    markSuspects(run.points);
    return run;
}

void measureRun(
    Run& run, const RunOptions& options, Progress& progress, const std::function<void()>& afterEach)
{
    progress.total = run.points.size();
    progress.done = 0;
    const RunPoint* earlier = nullptr;
    SurveyPtr earlierSurvey;
    for (auto& point : run.points) {
        SurveyPtr survey;
        if (isUsable(point) && !point.measures) {
            try {
                if (earlier != nullptr && !earlierSurvey) {
                    earlierSurvey = openForRun(earlier->path, options);
                }
                survey = openForRun(point.path, options);
                point.measures = measuresOf(survey, earlierSurvey, options.cacheFolder);
            } catch (const Error& error) {
                // In a live run, a file that changes or goes under us is looked at afresh next time.
                point.isBeingWritten = options.isLive
                    && (error.kind() == ErrorKind::Changed || !identityOf(point.path)
                        || (earlier != nullptr && !earlierSurvey));
                if (point.isBeingWritten) {
                    point.fingerprint.clear();
                } else {
                    point.error = causeOf(error, point.path);
                }
            }
            markSuspects(run.points);
            if (afterEach) {
                afterEach();
            }
        }
        if (isUsable(point)) {
            earlier = &point;
            earlierSurvey = survey;
        }
        ++progress.done;
    }
}

std::string verdictOf(const Run& run)
{
    const auto bad = run.firstBad();
    const auto good = run.lastGood();
    if (!bad && !run.isMeasured()) {
        return "Nothing stands out in the indexes; the values are not all checked yet.";
    }
    if (!bad) {
        return good ? fmt::format("No findings in {}. Last checkpoint without findings: {}.",
                          counted(static_cast<std::uint64_t>(std::ranges::count_if(run.points, isUsable)),
                              "checkpoint"),
                          run.points[*good].file)
                    : "No checkpoint is complete yet.";
    }
    const auto& point = run.points[*bad];
    auto text = fmt::format("First trouble at {}. {}", point.file, joined(point.problems(), " "));
    if (const auto hit = point.measures ? modulesHit(*point.measures) : std::vector<std::string>();
        !hit.empty()) {
        text += fmt::format(" Hit first: {}.", listed(hit));
    }
    if (good) {
        return text + fmt::format(" Last checkpoint without findings: {}.", run.points[*good].file);
    }
    return text
        + (*bad == 0 ? " No checkpoint comes before it."
                     : " The earlier checkpoints are not all checked yet.");
}

} // namespace ckptview
