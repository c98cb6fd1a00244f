#include "core/report/run_report.h"

#include "core/analysis/runs/run_logs.h"
#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/report/run_charts.h"
#include "core/report/run_heat.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

Datum normOf(const WeightSums& sums)
{
    return std::isnan(sums.l2()) ? Datum(std::optional<double>()) : Datum(sums.l2());
}

constexpr std::string_view kMetricKey = "metrics/";

Mark markOfPoint(const RunPoint& point)
{
    return point.isBeingWritten                          ? Mark::Note
        : point.problems().size() > point.suspect.size() ? Mark::Error
        : point.suspect.empty()                          ? Mark::None
                                                         : Mark::Warning;
}

/// Losses and other judged metrics first, and of a run that logs hundreds only so many.
void addMetricColumns(Table& table, const Run& run, std::size_t mostShown)
{
    constexpr std::size_t kMostColumns = 200;
    auto names = metricNamesOf(run);
    std::ranges::stable_partition(
        names, [](const std::string& name) { return isLowerBetter(name).has_value(); });
    names.resize(std::min(names.size(), kMostColumns));
    for (std::size_t shown = 0; const auto& name : names) {
        auto values = std::make_shared<Datum::List>();
        for (const auto& value : knownValuesOf(run, name)) {
            values->push_back(value ? Datum(*value) : Datum(Blank::NotApplicable));
        }
        if (!std::ranges::all_of(*values, &Datum::isBlank)) {
            table.add(
                std::string(kMetricKey) + name, name, Unit::Number,
                [values](std::size_t row) { return (*values)[row]; },
                shown++ < mostShown && !namesALearningRate(name) ? Shown::Everywhere : Shown::Nowhere);
        }
    }
}

Table pointTable(const RunPtr& run)
{
    Table table{"checkpoints", "Checkpoints", run->points.size(), {},
        run->isIndexed ? "No checkpoint yet." : "The checkpoints are being listed.", nullptr,
        [run](std::size_t row) { return markOfPoint(run->points[row]); }};
    const auto add = [&](const char* key, const char* title, Unit unit,
                         const std::function<Datum(const RunPoint&)>& cell) {
        table.add(key, title, unit, [run, cell](std::size_t row) { return cell(run->points[row]); });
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
    table.columns.back().display = [run](std::size_t row) {
        const auto& epoch = run->points[row].epoch;
        return epoch.number() == -1 ? "finished"
            : epoch.isBlank()       ? ""
                              : cellText(epoch, epoch.get<Real>() != nullptr ? Unit::Number : Unit::Count);
    };
    add("step", "Step", Unit::Count, [saved](const RunPoint& point) { return saved(point.step); });
    add("lr", "Learning rate", Unit::Number, [](const RunPoint& point) { return point.learningRate; });
    add("loss_scale", "Loss scale", Unit::Number, [](const RunPoint& point) { return point.lossScale; });
    add("weight_l2", "Weight norm", Unit::Number,
        measured([](const WeightSums& sums) { return normOf(sums); }, true));
    add("rel_change", "Relative change", Unit::Change,
        measured([](const WeightSums& sums) { return Datum(sums.relativeChange()); }, true));
    add("non_finite", "NaN, Inf", Unit::Count,
        measured([](const WeightSums& sums) { return Datum(sums.nonFinite); }, false));
    return table;
}

void addFindingsColumn(Table& table, const RunPtr& run, const char* key)
{
    table.add(key, "Findings", Unit::Text, [run](std::size_t row) {
        const auto& point = run->points[row];
        return point.isBeingWritten     ? "Still being written; it will be tried again."
            : !point.problems().empty() ? joined(point.problems(), " ")
            : point.sameAs              ? "a copy of " + fileNameOf(run->points[*point.sameAs].file)
            : point.measures            ? "none"
                                        : "not checked yet";
    });
}

Datum stepOfEvent(const Run& run, const RunEvent& event)
{
    if (event.loggedAt && (event.loggedAxis == StepAxis::Step || !event.point)) {
        return wholeIfItIs(*event.loggedAt);
    }
    const auto step = event.point ? run.points[*event.point].atStep : std::nullopt;
    return step ? wholeIfItIs(*step) : Datum(Blank::NotApplicable);
}

Datum fileAt(const Run& run, std::optional<std::size_t> point)
{
    return point ? Datum(run.points[*point].file) : Datum(Blank::NotApplicable);
}

} // namespace

Table runTable(const RunPtr& run)
{
    constexpr std::size_t kMostMetricsInText = 6;
    auto table = pointTable(run);
    const auto add = [&](const char* key, const std::function<Datum(const RunPoint&)>& cell) {
        table.add(
            key, "", Unit::Text, [run, cell](std::size_t row) { return cell(run->points[row]); },
            Shown::Nowhere);
    };
    add("suspect", [](const RunPoint& point) { return point.suspect; });
    add("errors",
        [](const RunPoint& point) { return point.measures ? Datum(point.measures->errors) : Datum(); });
    add("error", [](const RunPoint& point) { return textOrBlank(point.error); });
    add("metrics",
        [](const RunPoint& point) { return Datum::Map(point.metrics.begin(), point.metrics.end()); });
    add("same_as", [run](const RunPoint& point) { return fileAt(*run, point.sameAs); });
    addMetricColumns(table, *run, kMostMetricsInText);
    addFindingsColumn(table, run, "");
    return table;
}

Table withoutMetricColumns(Table table)
{
    std::erase_if(table.columns, [](const Column& column) { return column.key.starts_with(kMetricKey); });
    return table;
}

Table timelineTable(const RunPtr& run, const std::optional<Best>& best)
{
    constexpr std::size_t kMostMetricsShown = 8;
    auto table = pointTable(run);
    table.name = "timeline";
    const auto badges = std::make_shared<std::vector<std::vector<std::string>>>(run->points.size());
    for (const auto& point : run->points) {
        if (point.sameAs) {
            (*badges)[*point.sameAs].push_back(fileNameOf(point.file));
        }
    }
    table.columns.front().badges = [badges, best](std::size_t row) {
        auto all = (*badges)[row];
        if (best && best->point == row) {
            all.push_back("best " + best->goal.metric);
        }
        return all;
    };
    table.add(
        "copies", "Copies", Unit::Text,
        [badges](std::size_t row) { return textOrBlank(joined((*badges)[row], " ")); }, Shown::Nowhere);
    const auto metricsAt = table.columns.size();
    addMetricColumns(table, *run, kMostMetricsShown);
    std::rotate(table.columns.begin() + 3, table.columns.begin() + static_cast<std::ptrdiff_t>(metricsAt),
        table.columns.end());
    addFindingsColumn(table, run, "findings");
    for (auto& column : table.columns) {
        bool isEmpty = table.rows > 0;
        for (std::size_t row = 0; row < table.rows && isEmpty; ++row) {
            isEmpty = column.cell(row) == Datum(Blank::NotApplicable)
                && *column.cell(row).get<Blank>() == Blank::NotApplicable;
        }
        column.shown = isEmpty ? Shown::Nowhere : column.shown;
    }
    const auto steps = heatColumnsOf(*run);
    return withRows(table, {steps.begin(), steps.end()});
}

Table eventTable(const RunSetPtr& set)
{
    std::vector<Datum::List> rows;
    std::vector<Mark> marks;
    for (std::size_t at = 0; at < set->runs.size(); ++at) {
        const auto& run = *set->runs[at];
        for (const auto& event : run.events) {
            rows.push_back({titleOf(event.code), set->names[at], nameOf(event.severity), nameOf(event.code),
                fileAt(run, event.point), stepOfEvent(run, event), joined(event.tensors, " "),
                event.message()});
            marks.push_back(markOf(event.severity));
        }
    }
    auto table = tableOf("events", "What happened",
        {{"", "Event"}, {"run", "Run", Unit::Text, set->runs.size() > 1 ? Shown::Everywhere : Shown::Nowhere},
            {"severity", "Severity"}, {"code", "Code", Unit::Text, Shown::Nowhere},
            {"file", "Checkpoint", Unit::Text, Shown::Nowhere}, {"step", "Step", Unit::Count},
            {"tensors", "Tensors", Unit::Text, Shown::Nowhere}, {"message", "Evidence and advice"}},
        std::move(rows));
    table.mark = [marks](std::size_t row) { return marks[row]; };
    return table;
}

Table logTable(const RunSetPtr& set)
{
    std::vector<Datum::List> rows;
    std::vector<Mark> marks;
    for (const auto& run : set->runs) {
        auto paths = run->logs ? run->logs->paths : std::vector<std::string>();
        const auto logCount = paths.size();
        paths.insert(paths.end(), run->layout.settings.begin(), run->layout.settings.end());
        for (std::size_t i = 0; i < paths.size(); ++i) {
            std::vector<std::string> notes;
            auto mark = Mark::None;
            for (const auto& problem : i < logCount ? run->log().problems : run->settingsProblems) {
                if (problem.source == paths[i]) {
                    notes.push_back(problem.line == 0
                            ? problem.cause
                            : fmt::format("line {}: {}", problem.line, problem.cause));
                    mark = std::max(
                        mark, problem.level == LogProblem::Level::Fault ? Mark::Warning : Mark::Note);
                }
            }
            rows.push_back({paths[i], i < logCount ? "log" : "settings",
                notes.empty() ? "read whole" : joined(notes, "; ")});
            marks.push_back(mark);
        }
    }
    auto table = tableOf("logs", "Logs and settings files",
        {{"file", "File"}, {"kind", "Kind"}, {"note", "Note"}}, std::move(rows));
    table.mark = [marks](std::size_t row) { return marks[row]; };
    table.emptyText = "No log or settings file lies in the run's folder.";
    return table;
}

Table curveTable(const RunPtr& run)
{
    std::vector<std::size_t> starts;
    Table table{"curves", "Logged values"};
    for (const auto& curve : run->log().curves) {
        starts.push_back(std::exchange(table.rows, table.rows + curve.steps.size()));
    }
    const auto at = [run, starts](std::size_t row) {
        const auto start = std::prev(std::ranges::upper_bound(starts, row));
        return std::pair(&run->log().curves[static_cast<std::size_t>(start - starts.begin())], row - *start);
    };
    table.add("name", "Name", Unit::Text, [at](std::size_t row) { return at(row).first->name; });
    table.add("step", "Step", Unit::Count,
        [at](std::size_t row) { return wholeIfItIs(at(row).first->steps[at(row).second]); });
    table.add("value", "Value", Unit::Number,
        [at](std::size_t row) { return at(row).first->values[at(row).second]; });
    return table;
}

Table runModuleTable(const Run& run)
{
    std::vector<Datum::List> rows;
    for (const auto& point : run.points) {
        if (!point.measures) {
            continue;
        }
        for (const auto& [module, sums] :
            sumsByModule(point.measures->tensors, heatMapDepth(point.measures->tensors))) {
            rows.push_back({point.file, module, normOf(sums), sums.relativeChange(), sums.nonFinite});
        }
    }
    return tableOf("modules", "Modules",
        {{"file", "Checkpoint"}, {"module", "Module"}, {"weight_l2", "Norm", Unit::Number},
            {"rel_change", "Relative change", Unit::Change}, {"non_finite", "NaN, Inf", Unit::Count}},
        std::move(rows));
}

std::string bestText(const Run& run, const Best& best)
{
    return fmt::format("Best by {}: {}, with {}.", best.goal.metric, fileNameOf(run.points[best.point].file),
        cellText(best.value, Unit::Number));
}

std::vector<std::string> logFaultsOf(const Run& run)
{
    std::vector<std::string> faults;
    for (const auto* problems : {&run.log().problems, &run.settingsProblems}) {
        for (const auto& problem : *problems) {
            if (problem.level == LogProblem::Level::Fault) {
                faults.push_back(problem.message() + ".");
            }
        }
    }
    return faults;
}

Report runReport(const RunSetPtr& set, bool isWhole)
{
    const auto& run = set->runs.front();
    const auto& best = set->bests.front();
    Report report{run->folder.empty() ? fmt::format("A run of {}", counted(run->points.size(), "checkpoint"))
                                      : run->folder,
        {}, {verdictOf(*run)}, {timelineTable(run, best), eventTable(set)}};
    if (best) {
        report.paragraphs.push_back(bestText(*run, *best));
    }
    for (const auto& fault : logFaultsOf(*run)) {
        report.paragraphs.push_back("Warning: " + fault);
    }
    if (!isWhole) {
        return report;
    }
    constexpr std::size_t kMostTensorRows = 400;
    report.curveCharts = curveChartsOf(*set);
    report.heatCharts = {runHeatChart(*run, RunMeasure::RelativeChange)};
    if (auto open = runHeatChart(*run, RunMeasure::RelativeChange, {.isAll = true});
        open.rowLabels.size() <= kMostTensorRows) {
        open.title += ", by tensor";
        report.heatCharts.push_back(std::move(open));
    }
    report.tables.insert(report.tables.end(), {runModuleTable(*run), logTable(set)});
    return report;
}

Datum::Map runJson(const Run& run, const std::optional<Best>& best)
{
    Datum::List events;
    for (const auto& event : run.events) {
        events.emplace_back(Datum::Map{{"code", nameOf(event.code)}, {"severity", nameOf(event.severity)},
            {"file", fileAt(run, event.point)}, {"step", stepOfEvent(run, event)}, {"tensors", event.tensors},
            {"message", event.message()}});
    }
    Datum::List curves;
    for (const auto& curve : run.log().curves) {
        Datum::List steps;
        std::ranges::transform(curve.steps, std::back_inserter(steps), wholeIfItIs);
        Datum::Map json{{"name", curve.name}, {"source", curve.source}, {"axis", nameOf(curve.axis)}};
        json.emplace_back("steps", std::move(steps));
        json.emplace_back("values", curve.values);
        curves.emplace_back(std::move(json));
    }
    Datum::Map json{{"last_good", fileAt(run, run.lastGood())}, {"first_bad", fileAt(run, run.firstBad())},
        {"verdict", verdictOf(run)},
        {"best",
            best ? Datum(Datum::Map{{"metric", best->goal.metric}, {"file", run.points[best->point].file},
                       {"value", best->value}})
                 : Datum()},
        {"events", std::move(events)}, {"warnings", logFaultsOf(run)}};
    json.emplace_back("curves", std::move(curves));
    return json;
}

} // namespace ckptview
