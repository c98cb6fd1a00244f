#pragma once

#include "core/analysis/runs/best.h"
#include "core/analysis/runs/run_distance.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ckptview {

struct SettingValues {
    std::string key;
    /// One for each run.
    Datum::List values;
};

/// Several runs side by side.
struct RunSet {
    std::vector<RunPtr> runs;
    /// The shortest parts of their paths that tell them apart.
    std::vector<std::string> names;
    std::vector<std::optional<Best>> bests;
    /// Among those whose best is by the same metric.
    std::optional<std::size_t> bestRun;
    /// The hyperparameters that differ.
    std::vector<SettingValues> settings;
    /// Those that all have alike.
    Datum::Map sharedSettings;
};
using RunSetPtr = std::shared_ptr<const RunSet>;

/// The runs at or under each path, once each. Throws Error for a path that has none.
std::vector<RunLayout> layoutsOfRuns(const std::vector<std::string>& paths);
RunSetPtr setOf(std::vector<RunPtr> runs, const std::optional<Goal>& goal);

std::vector<std::string> namesOfRuns(const std::vector<std::string>& folders);

} // namespace ckptview
