#pragma once

#include "core/analysis/survey.h"
#include "core/numerics/pool.h"
#include "core/numerics/scan.h"
#include "core/report/report.h"

namespace ckptview {

/// Everything about one file: its index, findings, schedule and tensors. `scan` may be null or under way.
Report fileReport(const SurveyPtr& survey, const ScanResultsPtr& scan);

/// Reads Adam's moments for the map and the table of its update. Where they would have to come from a server,
/// the report says so instead.
void addAdamUpdate(Report& report, const SurveyPtr& survey, Progress& progress);

} // namespace ckptview
