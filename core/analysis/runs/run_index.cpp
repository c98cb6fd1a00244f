#include "core/analysis/optimizers.h"
#include "core/analysis/runs/errands.h"
#include "core/analysis/runs/measure_cache.h"
#include "core/analysis/runs/numbered_names.h"
#include "core/analysis/runs/run.h"
#include "core/analysis/runs/run_events.h"
#include "core/analysis/runs/run_logs.h"
#include "core/analysis/runs/run_order.h"
#include "core/analysis/runs/run_settings.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/layouts/part_names.h"
#include "core/layouts/tensorflow.h"
#include "core/numerics/tensor_reader.h"
#include "core/remote/locations.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// A large save can pause for a while, on a busy network disk.
constexpr std::chrono::seconds kWritingPatience{120};

constexpr int kLevelsOfCheckpoint = 3;

struct Fingerprint {
    std::string text;
    std::int64_t newest = 0;
    std::uint64_t sizeBytes = 0;

    void add(const Location& location, const std::optional<Entry>& entry, int levels)
    {
        const auto version = entry ? entry->version : FileIdentity();
        text += fmt::format("{} {};", version.sizeBytes, version.modifiedNanoseconds);
        newest = std::max(newest, version.modifiedNanoseconds);
        sizeBytes += entry && entry->isFile() ? version.sizeBytes : 0;
        try {
            const auto entries =
                levels > 0 && entry && entry->isFolder() ? location.list() : std::vector<Entry>();
            const bool goesDeeper =
                levels == kLevelsOfCheckpoint && std::ranges::any_of(entries, isOrbaxMark, &Entry::name);
            for (const auto& inner : entries) {
                add(location.child(inner.name), inner, goesDeeper ? kLevelsOfOrbax : levels - 1);
            }
        } catch (const Error& error) {
            if (error.isOutage()) {
                throw;
            }
            text += "unlisted";
        }
    }
};

Fingerprint fingerprintOf(const std::string& path, int levels)
{
    Fingerprint fingerprint;
    const auto location = locationOf(path);
    fingerprint.add(location, location.stat(), levels);
    for (const auto& data : dataFilesOf(location)) {
        fingerprint.add(location.parent().child(data.name), data, 0);
    }
    return fingerprint;
}

/// Lightning names a callback's state by its arguments: "ModelCheckpoint{'monitor': 'val_loss', ...".
void addMonitored(Value root, RunPoint& point)
{
    if (const auto arguments = root["training_args"]; !arguments["metric_for_best_model"].text().empty()) {
        const auto& name = arguments["metric_for_best_model"].text();
        const auto greater = arguments["greater_is_better"];
        point.monitored = {name.starts_with("eval_") ? name : "eval_" + name,
            greater.is(Kind::Bool) ? !greater.isTrue() : name.ends_with("loss")};
    }
    for (const auto& [key, state] : root["callbacks"].members()) {
        const auto& name = state["monitor"].text();
        if (name.empty() || !contains(key, "Checkpoint") || point.monitored) {
            continue;
        }
        point.monitored = {name, !contains(key, "'mode': 'max'")};
        // In last.ckpt the score is that of the latest of the best, which may be older.
        const auto score = point.isNumbered && state["current_score"].array() != nullptr
            ? readScalar(*state["current_score"].array())
            : std::nullopt;
        if (score && !point.savedMetric(name)) {
            point.metrics.emplace_back(name, score->number().value_or(NAN));
        }
    }
}

void describePoint(const Survey& survey, RunPoint& point)
{
    const auto& training = survey.training;
    const auto root = survey.checkpoint->root();
    point.epoch = training.epoch.value;
    point.step = training.step.value;
    // An optimizer's own count starts afresh with a new one.
    const bool isOptimizersCount = std::ranges::any_of(training.optimizers, [&](const Optimizer& optimizer) {
        return !optimizer.path.empty() && isWithin(training.step.path, optimizer.path);
    });
    if ((point.step.isBlank() || isOptimizersCount)
        && survey.checkpoint->format->framework == Framework::Jax) {
        if (const auto step = stepInJaxName(fileNameOf(point.file))) {
            point.step = *step;
        }
    }
    point.learningRate = training.learningRate();
    point.lossScale = training.scaler ? std::optional(training.scaler->scale) : std::nullopt;
    point.metrics = training.metrics;
    point.hasModel = survey.hasModel();
    point.modelIsAverage = survey.model().isEma;
    for (const auto& scheduler : training.schedulers) {
        std::optional<double> count;
        for (const auto& key : entriesOf(Term::SchedulerCounter)) {
            count = count ? count : memberOf(scheduler.state, key.name).number();
        }
        point.schedulerCounts.push_back(count.value_or(NAN));
    }
    for (const auto& part : survey.checkpoint->parts) {
        // The number of ranks may change on a resume, and with it that of their random states.
        if (part.role != PartRole::Config && !part.key.empty() && part.key != "model"
            && !hasTerm(Term::RandomWord, part.key)) {
            point.contents.insert(part.role == PartRole::Optimizer ? "optimizer" : part.key);
        }
    }
    if (!training.optimizers.empty()) {
        point.contents.insert("optimizer");
    }
    if (root.meaning().size() < 1000) {
        point.loggedStepOffset = root["pytorch-lightning_version"] ? -1 : 0;
        point.countsEpochsFromZero = static_cast<bool>(root["train_args"]);
        addMonitored(root, point);
    }
}

void placePoint(RunPoint& point)
{
    const auto name = lowered(fileNameOf(point.file));
    const auto fromName = [&](std::initializer_list<std::string_view> words) {
        std::optional<std::uint64_t> number;
        for (const auto word : words) {
            number = number ? number : numberAfterWord(name, word);
        }
        return number ? std::optional(static_cast<double>(*number)) : std::nullopt;
    };
    const auto saved = [](const Datum& counter) {
        return counter.number() >= 0 && counter.number() < HUGE_VAL ? counter.number() : std::nullopt;
    };
    point.atEpoch = point.epoch.isBlank() ? fromName({"epoch"}) : saved(point.epoch);
    // "checkpoint-5" is an epoch to some trainers, and those save it.
    point.atStep = !point.step.isBlank() ? saved(point.step)
        : point.atEpoch                  ? fromName({"step", "iter"})
                                         : fromName({"step", "iter", "iteration", "checkpoint"});
}

PointNews lookAtPoint(const PointQuery& query, const RunOptions& options)
{
    const auto& path = query.path;
    auto fingerprint = fingerprintOf(path, kLevelsOfCheckpoint);
    const auto age =
        std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(fingerprint.newest);
    const bool isFresh = options.isLive && age < kWritingPatience && age > -kWritingPatience;
    if (query.fingerprint == fingerprint.text && (!query.isBeingWritten || isFresh)) {
        return {isFresh};
    }
    RunPoint point{path, query.file, std::move(fingerprint.text), fingerprint.sizeBytes};
    const auto name = fileNameOf(point.file);
    point.isNumbered = hasSerial(name) && !hasWord(name, {"best", "last", "latest"});
    try {
        const auto survey = surveyOf(openCheckpoint(path), options.forSurvey());
        const auto& damage = survey->checkpoint->damage;
        describePoint(*survey, point);
        point.isBeingWritten = isFresh && !damage.empty();
        if (const auto lack = std::ranges::find(damage, Damage::Type::Incomplete, &Damage::type);
            lack != damage.end() && !isFresh) {
            point.error = lack->message.substr(0, lack->message.rfind('.'));
        }
    } catch (const Error& error) {
        if (error.isOutage()) {
            throw;
        }
        point.isBeingWritten = isFresh;
        if (!isFresh) {
            point.error = error.location() == path ? error.cause() : error.what();
        }
    }
    placePoint(point);
    return {isFresh, std::move(point)};
}

/// A trainer writes a folder's files one by one, so the newest may lack some for a moment.
void awaitLastParts(std::vector<RunPoint>& points)
{
    if (points.size() < 2) {
        return;
    }
    auto& last = points.back();
    if (last.isFresh && last.isNumbered
        && !std::ranges::includes(last.contents, points[points.size() - 2].contents)
        && isFolderAt(last.path)) {
        last.isBeingWritten = true;
    }
}

} // namespace

std::vector<PointNews> lookAtPoints(const std::vector<PointQuery>& queries, const RunOptions& options)
{
    std::vector<std::string> paths;
    std::ranges::transform(queries, std::back_inserter(paths), &PointQuery::path);
    if (const auto* host = hostAt(paths)) {
        auto news = host->ask(kLookAtPointsErrand, queries, options);
        host->require(std::ranges::equal(news, queries, [](const PointNews& each, const PointQuery& query) {
            return each.point ? each.point->path == query.path : query.fingerprint.has_value();
        }));
        return news;
    }
    std::vector<PointNews> news(queries.size());
    forEach(news.size(), [&](std::size_t i) { news[i] = lookAtPoint(queries[i], options); });
    return news;
}

RunLayout layoutOfRun(const std::vector<std::string>& paths)
{
    if (paths.size() == 1 && isFolderAt(paths.front())) {
        return findRun(paths.front());
    }
    const bool namesRuns = std::ranges::any_of(
        paths, [](const std::string& path) { return kindOfPath(path) != PathKind::Checkpoint; });
    if (namesRuns || areOfSeveralRuns(paths)) {
        throw Error("these belong to several runs, which make no one timeline", Remedy::OpenAsRuns);
    }
    return layoutAround(paths);
}

Run sketchRun(RunLayout layout, const RunOptions& options, const Run* earlier)
{
    Run run{layout.base, std::move(layout)};
    run.logs = readRunLogs(run.layout, options.isLive, earlier == nullptr ? nullptr : earlier->logs);
    return run;
}

Run indexRun(RunLayout layout, const RunOptions& options, const Run* earlier)
{
    auto run = sketchRun(std::move(layout), options, earlier);
    std::unordered_map<std::string_view, const RunPoint*> known;
    for (std::size_t i = 0; earlier != nullptr && i < earlier->points.size(); ++i) {
        known[earlier->points[i].path] = &earlier->points[i];
    }
    std::vector<PointQuery> queries;
    for (const auto& name : run.layout.checkpoints) {
        const auto path = name == "." ? run.folder : joinPath(run.folder, name);
        auto& query =
            queries.emplace_back(PointQuery{path, name == "." ? fileNameOf(absolutePath(path)) : name});
        if (const auto found = known.find(path); found != known.end()) {
            query.fingerprint = found->second->fingerprint;
            query.isBeingWritten = found->second->isBeingWritten;
        }
    }
    for (auto& [isFresh, point] : lookAtPoints(queries, options)) {
        run.points.push_back(
            point ? std::move(*point) : RunPoint(*known.at(queries[run.points.size()].path)));
        run.points.back().isFresh = isFresh;
    }
    // Beside checkpoints with weights, a file without any (an optimizer, a list of results) is no step
    // of the run, unless it is named like them.
    std::unordered_set<std::string> series;
    for (const auto& point : run.points) {
        if (point.hasModel && !run.folder.empty()) {
            series.insert(withoutNumbers(point.file));
        }
    }
    std::erase_if(run.points, [&](const RunPoint& point) {
        return !series.empty() && point.isUsable() && !point.hasModel
            && !series.contains(withoutNumbers(point.file));
    });

    placeKerasEpochs(run.points);
    orderPoints(run.points);
    awaitLastParts(run.points);
    dropStaleMeasures(run.points);
    if (!queries.empty() && hasScheme(queries.front().path) && hostOf(run.layout) == nullptr) {
        takeCachedMeasures(run.points, options);
    }
    run.isIndexed = true;
    readRunSettings(run, options, earlier);
    findEvents(run);
    return run;
}

Run indexRun(const std::vector<std::string>& paths, const RunOptions& options, const Run* earlier)
{
    for (const auto& path : paths) {
        if (earlier == nullptr && !versionAt(path) && !versionAt(path + ".index")) {
            throw Error(ErrorKind::Missing, path, "no such file or folder");
        }
    }
    return indexRun(layoutOfRun(paths), options, earlier);
}

std::string pulseAt(const std::vector<std::pair<std::string, int>>& places)
{
    std::vector<std::string> paths;
    std::ranges::transform(places, std::back_inserter(paths), &std::pair<std::string, int>::first);
    if (const auto* host = hostAt(paths)) {
        return host->ask(kPulseErrand, places);
    }
    std::string pulse;
    for (const auto& [path, levels] : places) {
        pulse += fingerprintOf(path, std::min(levels, kLevelsOfCheckpoint)).text;
    }
    return pulse;
}

std::string pulseOf(const Run& run)
{
    constexpr std::size_t kNewestWatched = 3;
    std::vector<std::pair<std::string, int>> places;
    for (const auto& path : run.layout.folders) {
        places.emplace_back(path, 0);
    }
    for (const auto& path : run.logs ? run.logs->paths : std::vector<std::string>()) {
        places.emplace_back(path, 0);
    }
    for (std::size_t i = 0, unnumbered = 0; i < run.points.size(); ++i) {
        const auto& point = run.points[i];
        if (i + kNewestWatched >= run.points.size() || point.isBeingWritten
            || (!point.isNumbered && ++unnumbered <= 10)) {
            places.emplace_back(point.path, kLevelsOfCheckpoint);
        }
    }
    return pulseAt(places);
}

bool isSameVersion(const Run& a, const Run& b)
{
    return a.logs == b.logs && a.isIndexed == b.isIndexed
        && std::ranges::equal(a.points, b.points, [](const RunPoint& x, const RunPoint& y) {
               return x.path == y.path && x.fingerprint == y.fingerprint
                   && x.isBeingWritten == y.isBeingWritten;
           });
}

} // namespace ckptview
