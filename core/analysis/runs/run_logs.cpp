#include "core/analysis/runs/run_logs.h"

#include "core/analysis/runs/numbered_names.h"
#include "core/conventions/terms.h"
#include "core/io/error.h"
#include "core/remote/locations.h"

#include <algorithm>
#include <chrono>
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

} // namespace

std::shared_ptr<const RunLogs> readRunLogs(
    const RunLayout& layout, bool isLive, const std::shared_ptr<const RunLogs>& earlier)
{
    if (const auto* host = layout.base.empty() ? hostAt(layout.checkpoints) : hostAt(layout.base)) {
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
        const auto file = earlier && earlier->growing.contains(path)
            ? earlier->growing.at(path)
            : std::make_shared<RunLogs::Growing>(path);
        try {
            const std::scoped_lock lock(file->mutex);
            file->reader.readOn(*locationOf(path).open());
            each.push_back(file->reader.log());
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::Unreachable) {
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

std::optional<double> positionOn(const Curve& curve, const RunPoint& point)
{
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
    const auto last = std::find(curve.epochs.rbegin(), curve.epochs.rend(), point.atEpoch);
    return last == curve.epochs.rend()
        ? std::nullopt
        : std::optional(curve.steps[static_cast<std::size_t>(curve.epochs.rend() - last - 1)]);
}

std::optional<double> loggedAt(const Curve& curve, const RunPoint& point)
{
    const auto position = positionOn(curve, point);
    const auto found = std::ranges::lower_bound(curve.steps, position.value_or(0));
    return found != curve.steps.end() && *found == position
        ? std::optional(curve.values[static_cast<std::size_t>(found - curve.steps.begin())])
        : std::nullopt;
}

std::vector<std::optional<double>> knownValuesOf(const Run& run, const std::string& metric)
{
    // Of one name in two writers' folders, the validation's is the one that people choose by.
    const Curve* curve = nullptr;
    for (const auto& each : run.log().curves) {
        if (each.name == metric
            && (curve == nullptr || hasTerm(Term::ValidationWord, fileNameOf(folderOf(each.source))))) {
            curve = &each;
        }
    }
    std::vector<std::optional<double>> values;
    for (const auto& point : run.points) {
        const auto saved = std::ranges::find(point.metrics, metric, &std::pair<std::string, double>::first);
        values.push_back(saved != point.metrics.end() ? std::optional(saved->second)
                : curve != nullptr                    ? loggedAt(*curve, point)
                                                      : std::nullopt);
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
