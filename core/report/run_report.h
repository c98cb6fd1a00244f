#pragma once

#include "core/analysis/compare/run.h"
#include "core/report/report.h"

namespace ckptview {

enum class RunMeasure : std::uint8_t { RelativeChange, Norm, NonFinite };

Table runTable(const RunPtr& run);
HeatChart runHeatChart(const Run& run, RunMeasure measure);
/// Loss and the other saved numbers, learning rate, loss scale and weight norm, where there are any.
std::vector<LineChart> runCurves(const Run& run);

Report runReport(const RunPtr& run);
/// The fields of `run --json` beside its table.
Datum::Map runJson(const Run& run);

} // namespace ckptview
