#include "core/report/run_heat.h"

#include "core/report/run_charts.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <string_view>
#include <unordered_map>

namespace ckptview {

namespace {

using TensorColumns = std::vector<const std::vector<TensorMeasure>*>;

/// Null stands for a column without values.
void fillHeat(HeatChart& chart, const TensorColumns& columns, const OpenModules& open,
    const std::function<double(const WeightSums&)>& valueOf)
{
    const auto first = std::ranges::find_if(
        columns, [](const auto* column) { return column != nullptr && !column->empty(); });
    const auto depth = first == columns.end() ? 1 : heatMapDepth(**first);
    std::unordered_map<std::string_view, std::size_t> rowOf;
    for (std::size_t column = 0; column < columns.size(); ++column) {
        std::map<std::size_t, WeightSums> sums;
        for (std::size_t i = 0; columns[column] != nullptr && i < columns[column]->size(); ++i) {
            const auto& tensor = (*columns[column])[i];
            const auto module = modulePrefix(tensor.name, depth);
            const bool isOpen =
                open.isAll || (!open.names.empty() && open.names.contains(std::string(module)));
            const auto [found, isNew] = rowOf.emplace(isOpen ? tensor.name : module, chart.rowLabels.size());
            if (isNew) {
                chart.rowLabels.emplace_back(found->first);
                chart.rowModules.emplace_back(module);
            }
            sums[found->second].add(tensor.sums);
        }
        chart.cells.resize(chart.rowLabels.size() * columns.size(), NAN);
        for (const auto& [row, sum] : sums) {
            chart.cells[row * columns.size() + column] = valueOf(sum);
        }
    }
}

} // namespace

std::vector<std::size_t> heatColumnsOf(const Run& run)
{
    std::vector<std::size_t> points;
    for (std::size_t at = 0; at < run.points.size(); ++at) {
        if (run.points[at].isStep()) {
            points.push_back(at);
        }
    }
    return points;
}

HeatChart runHeatChart(const Run& run, RunMeasure measure, const OpenModules& open)
{
    HeatChart chart{.title = measure == RunMeasure::Norm ? "Weight norm"
            : measure == RunMeasure::NonFinite           ? "NaN and infinite values"
                                                         : "Relative change from the checkpoint before",
        .isLogarithmic = true,
        .markText = "first trouble"};
    const RunAxis axis(run);
    const auto bad = run.firstBad();
    TensorColumns columns;
    for (const auto at : heatColumnsOf(run)) {
        const auto& point = run.points[at];
        const double position = axis.positionOf(at);
        chart.marked = at == bad ? columns.size() : chart.marked;
        chart.columnLabels.push_back(std::isnan(position) || axis.unit() == "checkpoint"
                ? fileNameOf(point.file)
                : axis.unit() + " " + cellText(wholeIfItIs(position), Unit::Count));
        columns.push_back(point.measures ? &point.measures->tensors : nullptr);
    }
    fillHeat(chart, columns, open, [measure](const WeightSums& sums) {
        return measure == RunMeasure::Norm     ? sums.l2()
            : measure == RunMeasure::NonFinite ? static_cast<double>(sums.nonFinite)
                                               : sums.relativeChange().value_or(NAN);
    });
    return chart;
}

HeatChart distanceHeatChart(const RunDistance& distance, const OpenModules& open)
{
    HeatChart chart{.title = "Relative distance of B from A", .markText = "they part"};
    TensorColumns columns;
    for (const auto& step : distance.steps) {
        chart.marked = &step == distance.firstDifferent() && distance.lastIdentical() != nullptr
            ? columns.size()
            : chart.marked;
        chart.columnLabels.push_back(distance.unit + " " + cellText(wholeIfItIs(step.step), Unit::Count));
        columns.push_back(&step.tensors);
    }
    fillHeat(chart, columns, open,
        [](const WeightSums& sums) { return distanceOf(sums).value_or(sums.squaredGaps == 0 ? 0 : NAN); });
    if (!chart.rowLabels.empty()) {
        chart.rowLabels.emplace_back("Whole model");
        chart.rowModules.emplace_back();
        for (const auto& step : distance.steps) {
            chart.cells.push_back(distanceOf(step.whole).value_or(NAN));
        }
    }
    // A late explosion would blank the step at which they part.
    double least = HUGE_VAL;
    double most = 0;
    for (const double cell : chart.cells) {
        if (cell > 0 && std::isfinite(cell)) {
            least = std::min(least, cell);
            most = std::max(most, cell);
        }
    }
    chart.isLogarithmic = most > 30 * least;
    return chart;
}

} // namespace ckptview
