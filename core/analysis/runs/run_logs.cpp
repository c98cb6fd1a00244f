#include "core/analysis/runs/run_logs.h"

#include "core/analysis/runs/numbered_names.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/error.h"
#include "core/remote/locations.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <ranges>
#include <string_view>
#include <unordered_set>
#include <utility>

namespace ckptview {

namespace {

/// Each checkpoint of a Trainer repeats the history so far, so the last one's is enough.
std::vector<std::string> logPathsOf(const RunLayout& layout)
{
    constexpr std::size_t kMostTried = 4;
    auto paths = layout.logs;
    std::size_t tried = 0;
    for (const auto& name : layout.checkpoints | std::views::reverse) {
        const auto state =
            joinPath(name == "." ? layout.base : joinPath(layout.base, name), "trainer_state.json");
        if (std::ranges::find(paths, state) != paths.end() || ++tried > kMostTried) {
            break;
        }
        if (versionAt(state).value_or(FileIdentity()).sizeBytes > 0) {
            paths.push_back(state);
            break;
        }
    }
    return paths;
}

bool isRecentlyWritten(const FileIdentity& version)
{
    return std::chrono::system_clock::now().time_since_epoch()
        - std::chrono::nanoseconds(version.modifiedNanoseconds)
        < std::chrono::minutes(10);
}

/// The last step that was logged in each epoch.
std::map<double, double> lastStepsOfEpochs(const Curve& curve)
{
    std::map<double, double> steps;
    for (auto at = curve.epochs.size(); at-- > 0;) {
        if (!std::isnan(curve.epochs[at])
            && (at + 1 == curve.epochs.size() || curve.epochs[at] != curve.epochs[at + 1])) {
            steps.emplace(curve.epochs[at], curve.steps[at]);
        }
    }
    return steps;
}

/// Of one name in two writers' folders, the validation's is the one that people choose by. A resumed run goes
/// on in a folder with another number, as from "version_0" to "version_1"; those come in that order.
std::vector<const Curve*> curvesOfMetric(const Log& log, const std::string& metric)
{
    const Curve* chosen = nullptr;
    for (const auto& curve : log.curves) {
        if (curve.name == metric
            && (chosen == nullptr || hasTerm(Term::ValidationWord, fileNameOf(folderOf(curve.source))))) {
            chosen = &curve;
        }
    }
    std::vector<const Curve*> curves;
    for (const auto& curve : log.curves) {
        if (chosen != nullptr && curve.name == metric
            && (&curve == chosen
                || (folderOf(curve.source) != folderOf(chosen->source)
                    && withoutNumbers(folderOf(curve.source)) == withoutNumbers(folderOf(chosen->source))))) {
            curves.push_back(&curve);
        }
    }
    return curves;
}

} // namespace

const Host* hostOf(const RunLayout& layout)
{
    return layout.base.empty() ? hostAt(layout.checkpoints) : hostAt(layout.base);
}

std::shared_ptr<const RunLogs> readRunLogs(
    const RunLayout& layout, bool isLive, const std::shared_ptr<const RunLogs>& earlier)
{
    if (const auto* host = hostOf(layout)) {
        return readRunLogsOn(*host, layout, isLive, earlier);
    }
    auto logs = std::make_shared<RunLogs>();
    logs->paths = logPathsOf(layout);
    for (const auto& path : logs->paths) {
        logs->versions.push_back(versionAt(path).value_or(FileIdentity()));
    }
    if (earlier && earlier->paths == logs->paths && earlier->versions == logs->versions) {
        return earlier;
    }
    std::vector<Log> each;
    for (std::size_t i = 0; i < logs->paths.size(); ++i) {
        const auto& path = logs->paths[i];
        if (path.ends_with('/')) {
            each.push_back({{},
                {{LogProblem::Level::Fault, path, 0,
                    "the run has too many folders, so the search for logs stopped at this one"}}});
            continue;
        }
        const auto file = earlier && earlier->growing.contains(path)
            ? earlier->growing.at(path)
            : std::make_shared<RunLogs::Growing>(path);
        try {
            const std::scoped_lock lock(file->mutex);
            file->reader.readOn(*locationOf(path).open());
            each.push_back(file->reader.log());
        } catch (const Error& error) {
            if (error.isOutage()) {
                throw Error(error.kind(), path, error.cause());
            }
            each.push_back({{}, {{LogProblem::Level::Fault, path, 0, error.what()}}});
        }
        if (isLive && isRecentlyWritten(logs->versions[i])) {
            logs->growing[path] = file;
        }
    }
    logs->merged = mergeLogs(std::move(each));
    return logs;
}

std::vector<std::optional<double>> positionsOn(const Curve& curve, const Run& run)
{
    std::optional<std::map<double, double>> lastSteps;
    const auto positionOf = [&](const RunPoint& point) -> std::optional<double> {
        if (curve.axis == StepAxis::Epoch && point.atEpoch) {
            return *point.atEpoch + (point.countsEpochsFromZero && curve.steps.front() == 1 ? 1 : 0);
        }
        if (curve.axis != StepAxis::Step) {
            return std::nullopt;
        }
        // Keras gives TensorBoard the epoch as the step.
        if (curve.name.starts_with("epoch_") && isKerasName(point.file)) {
            return point.atEpoch;
        }
        if (point.atStep) {
            const double logged = *point.atStep + point.loggedStepOffset;
            return std::ranges::binary_search(curve.steps, logged) ? logged : *point.atStep;
        }
        if (!point.atEpoch) {
            return std::nullopt;
        }
        if (!lastSteps) {
            lastSteps = lastStepsOfEpochs(curve);
        }
        const auto last = lastSteps->find(*point.atEpoch);
        return last == lastSteps->end() ? std::nullopt : std::optional(last->second);
    };
    std::vector<std::optional<double>> positions;
    std::ranges::transform(run.points, std::back_inserter(positions), positionOf);
    return positions;
}

std::vector<std::optional<double>> knownValuesOf(const Run& run, const std::string& metric)
{
    std::vector<std::optional<double>> values(run.points.size());
    for (const auto* curve : curvesOfMetric(run.log(), metric)) {
        const auto positions = positionsOn(*curve, run);
        for (std::size_t at = 0; at < values.size(); ++at) {
            const auto found = std::ranges::lower_bound(curve->steps, positions[at].value_or(0));
            if (found != curve->steps.end() && *found == positions[at]) {
                values[at] = curve->values[static_cast<std::size_t>(found - curve->steps.begin())];
            }
        }
    }
    for (std::size_t at = 0; at < values.size(); ++at) {
        if (const auto saved = run.points[at].savedMetric(metric)) {
            values[at] = saved;
        }
    }
    return values;
}

std::vector<double> valuesOf(const Run& run, const std::string& metric)
{
    std::vector<double> values;
    for (const auto& value : knownValuesOf(run, metric)) {
        values.push_back(value.value_or(NAN));
    }
    return values;
}

std::vector<std::string> metricNamesOf(const Run& run)
{
    std::vector<std::string> names;
    std::unordered_set<std::string_view> seen;
    for (const auto& point : run.points) {
        for (const auto& metric : point.metrics) {
            if (seen.insert(metric.first).second) {
                names.push_back(metric.first);
            }
        }
    }
    for (const auto& curve : run.log().curves) {
        if (seen.insert(curve.name).second) {
            names.push_back(curve.name);
        }
    }
    return names;
}

} // namespace ckptview
