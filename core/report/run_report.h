#pragma once

#include "core/analysis/runs/run_set.h"
#include "core/report/report.h"

#include <optional>
#include <string>
#include <vector>

namespace ckptview {

/// With a column for each saved metric. Copies are rows of their own, and `metrics` and the findings are
/// nested values, as the command line has always given them.
Table runTable(const RunPtr& run);
/// For people and spreadsheets: a row for each of heatColumnsOf(), with its copies as badges and
/// nothing nested.
Table timelineTable(const RunPtr& run, const std::optional<Best>& best);
Table eventTable(const RunSetPtr& set);
/// The log and settings files, with what was skipped in them.
Table logTable(const RunSetPtr& set);
/// A row for each logged value.
Table curveTable(const RunPtr& run);
Table runModuleTable(const Run& run);

/// "Best by val_loss: epoch_06.pth, with 0.3635."
std::string bestText(const Run& run, const Best& best);
/// What is wrong in the logs and settings files, a sentence each.
std::vector<std::string> logFaultsOf(const Run& run);

/// Of a set of one run. `isWhole` adds the charts, and the tables that are too long for a summary.
Report runReport(const RunSetPtr& set, bool isWhole);
/// The fields of `run --json` beside its table.
Datum::Map runJson(const Run& run, const std::optional<Best>& best);
/// The JSON leaves the columns of single metrics to `metrics`.
Table withoutMetricColumns(Table table);

} // namespace ckptview
