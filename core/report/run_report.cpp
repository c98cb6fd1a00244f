#include "core/report/run_report.h"

#include "core/io/text.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

namespace ckptview {
namespace {

/// Steps or epochs if they tell the checkpoints apart, else the names.
std::vector<std::string> pointLabels(const Run& run)
{
    for (const auto counter : {&RunPoint::epoch, &RunPoint::step}) {
        std::vector<std::string> labels;
        for (const auto& point : run.points) {
            labels.push_back((point.*counter).isBlank() ? fileNameOf(point.file)
                                                        : (counter == &RunPoint::epoch ? "epoch " : "step ")
                        + cellText(point.*counter, Unit::Count));
        }
        const bool isWhole = std::ranges::all_of(
            run.points, [&](const RunPoint& point) { return (point.*counter).get<Real>() == nullptr; });
        const bool isSaved = std::ranges::any_of(
            run.points, [&](const RunPoint& point) { return !(point.*counter).isBlank(); });
        if (isWhole && isSaved && std::set(labels.begin(), labels.end()).size() == labels.size()) {
            return labels;
        }
    }
    std::vector<std::string> labels;
    for (const auto& point : run.points) {
        labels.push_back(fileNameOf(point.file));
    }
    return labels;
}

double measureOf(const WeightSums& sums, RunMeasure measure)
{
    return measure == RunMeasure::Norm     ? sums.l2()
        : measure == RunMeasure::NonFinite ? static_cast<double>(sums.nonFinite)
                                           : sums.relativeChange().value_or(NAN);
}

Table runModuleTable(const Run& run)
{
    std::vector<Datum::List> rows;
    for (const auto& point : run.points) {
        for (const auto& module : point.measures ? point.measures->modules : std::vector<WeightSums>()) {
            rows.push_back(
                {point.file, module.module, module.l2(), module.relativeChange(), module.nonFinite});
        }
    }
    return tableOf("modules", "Modules",
        {{"file", "Checkpoint"}, {"module", "Module"}, {"weight_l2", "Norm", Unit::Number},
            {"rel_change", "Relative change", Unit::Change}, {"non_finite", "NaN, Inf", Unit::Count}},
        std::move(rows));
}

} // namespace

Table runTable(const RunPtr& run)
{
    Table table{"checkpoints", "Checkpoints", run->points.size(), {}, "No checkpoint yet.", nullptr,
        [run](std::size_t row) {
            const auto& point = run->points[row];
            return point.isBeingWritten                          ? Mark::Note
                : point.problems().size() > point.suspect.size() ? Mark::Error
                : point.suspect.empty()                          ? Mark::None
                                                                 : Mark::Warning;
        }};
    const auto add = [&](const char* key, const char* title, Unit unit,
                         const std::function<Datum(const RunPoint&)>& cell, Shown shown = Shown::Everywhere) {
        table.add(key, title, unit, [run, cell](std::size_t row) { return cell(run->points[row]); }, shown);
    };
    const auto saved = [](const Datum& value) {
        return value.isBlank() ? Datum(Blank::NotApplicable) : value;
    };
    const auto measured = [](Datum (*cell)(const WeightSums&), bool needsModel) {
        return [cell, needsModel](const RunPoint& point) {
            return !point.measures              ? Datum(point.error.empty() ? Blank::Pending : Blank::Unknown)
                : needsModel && !point.hasModel ? Datum(Blank::NotApplicable)
                                                : cell(point.measures->whole);
        };
    };
    add("file", "Checkpoint", Unit::Text, [](const RunPoint& point) { return point.file; });
    add("epoch", "Epoch", Unit::Count, [saved](const RunPoint& point) { return saved(point.epoch); });
    add("step", "Step", Unit::Count, [saved](const RunPoint& point) { return saved(point.step); });
    add("lr", "Learning rate", Unit::Number, [](const RunPoint& point) { return point.learningRate; });
    add("loss_scale", "Loss scale", Unit::Number, [](const RunPoint& point) { return point.lossScale; });
    add("weight_l2", "Weight norm", Unit::Number,
        measured([](const WeightSums& sums) { return Datum(sums.l2()); }, true));
    add("rel_change", "Relative change", Unit::Change,
        measured([](const WeightSums& sums) { return Datum(sums.relativeChange()); }, true));
    add("non_finite", "NaN, Inf", Unit::Count,
        measured([](const WeightSums& sums) { return Datum(sums.nonFinite); }, false));
    add("", "Findings", Unit::Text, [](const RunPoint& point) {
        return point.isBeingWritten     ? "Still being written; it will be tried again."
            : !point.problems().empty() ? joined(point.problems(), " ")
            : point.measures            ? "none"
                                        : "not checked yet";
    });
    add("suspect", "", Unit::Text, [](const RunPoint& point) { return point.suspect; }, Shown::Nowhere);
    add(
        "errors", "", Unit::Text,
        [](const RunPoint& point) { return point.measures ? Datum(point.measures->errors) : Datum(); },
        Shown::Nowhere);
    add(
        "error", "", Unit::Text, [](const RunPoint& point) { return textOrBlank(point.error); },
        Shown::Nowhere);
    add(
        "metrics", "", Unit::Text,
        [](const RunPoint& point) { return Datum::Map(point.metrics.begin(), point.metrics.end()); },
        Shown::Nowhere);
    return table;
}

HeatChart runHeatChart(const Run& run, RunMeasure measure)
{
    HeatChart chart{measure == RunMeasure::Norm ? "Weight norm"
            : measure == RunMeasure::NonFinite  ? "NaN and infinite values"
                                                : "Relative change from the checkpoint before",
        {}, pointLabels(run), {}, true, run.firstBad(), "first trouble"};
    std::unordered_map<std::string, std::size_t> rowOf;
    const auto columns = run.points.size();
    for (std::size_t column = 0; column < columns; ++column) {
        const auto& measures = run.points[column].measures;
        for (const auto& module : measures ? measures->modules : std::vector<WeightSums>()) {
            const auto [found, isNew] = rowOf.emplace(module.module, chart.rowLabels.size());
            if (isNew) {
                chart.rowLabels.push_back(module.module);
            }
            chart.cells.resize(chart.rowLabels.size() * columns, NAN);
            chart.cells[found->second * columns + column] = measureOf(module, measure);
        }
    }
    return chart;
}

std::vector<LineChart> runCurves(const Run& run)
{
    const auto labels = pointLabels(run);
    std::vector<LineChart> charts;
    const auto add = [&](const std::string& title, const std::function<double(const RunPoint&)>& valueOf,
                         bool mayBeFlat = true) {
        LineChart chart{title, labels, {}, false, run.firstBad(), "first trouble"};
        std::vector<double> finite;
        for (const auto& point : run.points) {
            if (std::isfinite(chart.values.emplace_back(valueOf(point)))) {
                finite.push_back(chart.values.back());
            }
        }
        if (finite.empty()) {
            return;
        }
        const auto [least, most] = std::ranges::minmax(finite);
        if (least == most && !mayBeFlat) {
            return;
        }
        chart.isLogarithmic = least > 0 && most > 50 * least;
        charts.push_back(std::move(chart));
    };
    std::vector<std::string> keys;
    for (const auto& point : run.points) {
        for (const auto& [key, value] : point.metrics) {
            if (std::ranges::find(keys, key) == keys.end()) {
                keys.push_back(key);
            }
        }
    }
    const auto addMetrics = [&](bool losses) {
        for (const auto& key : keys) {
            if (containsFolded(key, "loss") != losses) {
                continue;
            }
            add(
                key,
                [&](const RunPoint& point) {
                    const auto found =
                        std::ranges::find(point.metrics, key, &std::pair<std::string, double>::first);
                    return found == point.metrics.end() ? NAN : found->second;
                },
                losses);
        }
    };
    addMetrics(true);
    add("Weight norm", [](const RunPoint& point) {
        return point.measures && point.hasModel ? point.measures->whole.l2() : NAN;
    });
    add("Loss scale", [](const RunPoint& point) { return point.lossScale.value_or(NAN); });
    add("Learning rate", [](const RunPoint& point) { return point.learningRate.value_or(NAN); });
    addMetrics(false);
    return charts;
}

Report runReport(const RunPtr& run)
{
    return {run->folder.empty() ? fmt::format("A run of {}", counted(run->points.size(), "checkpoint"))
                                : run->folder,
        {}, {verdictOf(*run)}, {runTable(run), runModuleTable(*run)},
        {runHeatChart(*run, RunMeasure::RelativeChange)}, runCurves(*run)};
}

Datum::Map runJson(const Run& run)
{
    const auto fileAt = [&](std::optional<std::size_t> index) {
        return index ? Datum(run.points[*index].file) : Datum();
    };
    return {{"last_good", fileAt(run.lastGood())}, {"first_bad", fileAt(run.firstBad())},
        {"verdict", verdictOf(run)}};
}

} // namespace ckptview
