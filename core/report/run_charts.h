#pragma once

#include "core/analysis/runs/run_set.h"
#include "core/analysis/runs/tensor_history.h"
#include "core/report/report.h"

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

Mark markOf(Severity severity);

/// Where a run's checkpoints and events stand on one axis: steps, else epochs, else their order.
class RunAxis {
public:
    explicit RunAxis(const Run& run);

    const std::string& unit() const { return m_unit; }
    /// NaN for one that saved no such number.
    double positionOf(std::size_t point) const { return m_positions[point]; }
    /// Step = offset + scale * epoch, where the checkpoints tell.
    std::optional<std::pair<double, double>> stepsOfEpochs() const { return m_stepsOfEpochs; }

private:
    std::string m_unit;
    std::vector<double> m_positions;
    std::optional<std::pair<double, double>> m_stepsOfEpochs;
};

/// A chart for each metric, with a series for each run that has it. The most telling come first.
std::vector<CurveChart> curveChartsOf(const RunSet& set);
/// A log by itself, such as a Trainer's history.
std::vector<CurveChart> curveChartsOf(const std::shared_ptr<const Log>& log);
/// The quantiles of a tensor along a run.
CurveChart historyChart(
    const Run& run, const std::string& tensor, const std::vector<TensorSnapshot>& history);

/// Whether the metric is a learning rate.
bool namesALearningRate(std::string_view name);

} // namespace ckptview
