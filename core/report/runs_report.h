#pragma once

#include "core/analysis/runs/run_set.h"
#include "core/report/report.h"

#include <optional>
#include <string>
#include <utility>

namespace ckptview {

/// A row for each run: the settings that differ, its best checkpoint and its status.
Table runsTable(const RunSetPtr& set);
/// A row for each setting, those that differ first, and a column for each run.
Table runSettingsTable(const RunSetPtr& set, bool withShared);
Table distanceTable(const RunDistance& distance);

/// Nothing while its values are not all read.
std::optional<Mark> statusOf(const Run& run);
/// Which run is best, in a sentence.
std::string bestRunText(const RunSet& set);
/// Where two runs part, in a sentence or two.
std::string distanceText(const RunDistance& distance);

/// `distance` is of the two runs `pair`, or null. `isWhole` adds the charts.
Report runsReport(const RunSetPtr& set, const RunDistance* distance, std::pair<std::size_t, std::size_t> pair,
    bool isWhole);
Datum::Map runsJson(const RunSet& set, const RunDistance* distance);

} // namespace ckptview
