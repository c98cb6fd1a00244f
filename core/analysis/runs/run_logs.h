#pragma once

#include "core/analysis/runs/run.h"

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace ckptview {

struct RunLogs {
    /// A log that is still growing keeps its reader, so that only what was appended is read.
    struct Growing {
        explicit Growing(const std::string& path)
            : reader(path)
        {
        }
        std::mutex mutex;
        LogReader reader;
    };

    std::vector<std::string> paths;
    std::vector<FileIdentity> versions;
    std::map<std::string, std::shared_ptr<Growing>> growing;
    Log merged;
};

/// The host that holds the run's files; else null.
const Host* hostOf(const RunLayout& layout);

/// The logs of the layout, and the history in the last of a Trainer's checkpoints that has one.
std::shared_ptr<const RunLogs> readRunLogs(
    const RunLayout& layout, bool isLive, const std::shared_ptr<const RunLogs>& earlier);

/// The same, with the host sending only the points that are new.
std::shared_ptr<const RunLogs> readRunLogsOn(
    const Host& host, const RunLayout& layout, bool isLive, const std::shared_ptr<const RunLogs>& earlier);

/// Where each checkpoint stands on a curve's own axis.
std::vector<std::optional<double>> positionsOn(const Curve& curve, const Run& run);

/// Each checkpoint's value of a metric: saved, or else logged at its own step.
std::vector<std::optional<double>> knownValuesOf(const Run& run, const std::string& metric);
/// The same, with NaN where it has none.
std::vector<double> valuesOf(const Run& run, const std::string& metric);
/// The saved metrics and then the logged ones, once each.
std::vector<std::string> metricNamesOf(const Run& run);

} // namespace ckptview
