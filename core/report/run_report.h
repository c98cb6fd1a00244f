#pragma once

#include "core/analysis/compare/run.h"
#include "core/report/report.h"

namespace ckptview {

enum class RunMeasure : std::uint8_t { RelativeChange, Norm, NonFinite };

Table runTable(const RunPtr& run);
HeatChart runHeatChart(const Run& run, RunMeasure measure);
/// Loss, weight norm, loss scale and learning rate where there are any, then the other saved numbers
/// that vary.
std::vector<LineChart> runCurves(const Run& run);

Report runReport(const RunPtr& run);
/// The fields of `run --json` beside its table.
Datum::Map runJson(const Run& run);

} // namespace ckptview
