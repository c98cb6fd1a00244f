#include "core/report/runs_report.h"

#include "core/io/text.h"
#include "core/report/run_charts.h"
#include "core/report/run_heat.h"
#include "core/report/run_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <vector>

namespace ckptview {

namespace {

Datum lastStepOf(const Run& run)
{
    std::optional<double> last;
    for (const auto& point : run.points) {
        last = std::max(last, point.isUsable() ? point.atStep : std::nullopt);
    }
    return last ? wholeIfItIs(*last) : Datum(Blank::NotApplicable);
}

/// A list stands as plain text, so that no cell holds JSON.
Datum flatSetting(const Datum& value)
{
    const auto* list = value.get<Datum::List>();
    if (list == nullptr) {
        return value.get<Datum::Map>() == nullptr ? value : Datum(value.text());
    }
    std::vector<std::string> items;
    std::ranges::transform(*list, std::back_inserter(items), &Datum::text);
    return joined(items, " ");
}

/// An optimizer repeats the config's rate in each group, and a scheduler once more.
std::vector<const SettingValues*> distinctSettings(const RunSet& set)
{
    const auto firstOf = [](const Datum& value) {
        const auto* list = value.get<Datum::List>();
        return list != nullptr && !list->empty() ? list->front() : value;
    };
    const auto kindOfKey = [](const std::string& key) {
        return namesALearningRate(key) || key.ends_with("_lrs") ? "lr" : lastPart(key, '/');
    };
    std::vector<const SettingValues*> distinct;
    for (const auto& setting : set.settings) {
        if (std::ranges::none_of(distinct, [&](const SettingValues* known) {
                return kindOfKey(known->key) == kindOfKey(setting.key)
                    && std::ranges::equal(known->values, setting.values, {}, firstOf, firstOf);
            })) {
            distinct.push_back(&setting);
        }
    }
    return distinct;
}

std::string statusText(const Run& run)
{
    const auto* worst = run.worstEvent();
    return worst != nullptr ? std::string(titleOf(worst->code))
        : run.firstBad()    ? "Has errors"
        : run.isMeasured()  ? "No findings"
                            : "Not checked yet";
}

Datum stepOrBlank(const StepDistance* step)
{
    return step == nullptr ? Datum() : wholeIfItIs(step->step);
}

Table distanceModuleTable(const RunDistance& distance)
{
    std::vector<Datum::List> rows;
    for (const auto& step : distance.steps) {
        for (const auto& [module, sums] : sumsByModule(step.tensors, heatMapDepth(step.tensors))) {
            rows.push_back({module, wholeIfItIs(step.step), distanceOf(sums)});
        }
    }
    return tableOf("modules", "Distance by module",
        {{"module", "Module"}, {"step", "Step", Unit::Count}, {"rel_l2", "Relative distance", Unit::Change}},
        std::move(rows));
}

} // namespace

std::optional<Mark> statusOf(const Run& run)
{
    const auto* worst = run.worstEvent();
    return worst != nullptr ? markOf(worst->severity)
        : run.firstBad()    ? Mark::Error
        : run.isMeasured()  ? std::optional(Mark::None)
                            : std::nullopt;
}

Table runsTable(const RunSetPtr& set)
{
    constexpr std::size_t kMostSettingsShown = 8;
    Table table{"runs", "Runs", set->runs.size()};
    table.mark = [set](std::size_t row) { return statusOf(*set->runs[row]).value_or(Mark::None); };
    table.add("name", "Run", Unit::Text, [set](std::size_t row) { return set->names[row]; }).tooltip =
        [set](std::size_t row) { return set->runs[row]->layout.folder; };
    const auto settings = distinctSettings(*set);
    for (std::size_t shown = 0; const auto* setting : settings) {
        const auto title = lastPart(setting->key, '/');
        const bool isAmbiguous = std::ranges::count(settings, title, [](const SettingValues* each) {
            return lastPart(each->key, '/');
        }) > 1;
        const bool isNumber = std::ranges::all_of(
            setting->values, [](const Datum& value) { return value.isBlank() || value.number(); });
        auto& column = table.add(
            setting->key, isAmbiguous ? setting->key : std::string(title),
            isNumber ? Unit::Number : Unit::Text,
            [set, setting](std::size_t row) { return flatSetting(setting->values[row]); },
            shown++ < kMostSettingsShown ? Shown::Everywhere : Shown::Nowhere);
        column.tooltip = [set, setting](std::size_t /*row*/) { return setting->key; };
    }

    const auto& leading = set->bests[set->bestRun.value_or(0)];
    const bool isOneMetric = leading && std::ranges::all_of(set->bests, [&](const auto& best) {
        return !best || best->goal.metric == leading->goal.metric;
    });
    const auto shownIfAny = std::ranges::any_of(set->bests, [](const auto& best) { return best.has_value(); })
        ? Shown::Everywhere
        : Shown::Nowhere;
    const auto addOfBest = [&](const char* key, const std::string& title, Unit unit, Shown shown,
                               const std::function<Datum(const Run&, const Best&)>& cell) {
        table.add(
            key, title, unit,
            [set, cell](std::size_t row) {
                const auto& best = set->bests[row];
                return best ? cell(*set->runs[row], *best) : Datum(Blank::NotApplicable);
            },
            shown);
    };
    addOfBest("best_metric", "Best by", Unit::Text, isOneMetric ? Shown::Nowhere : shownIfAny,
        [](const Run&, const Best& best) { return best.goal.metric; });
    addOfBest("best_value", isOneMetric ? "Best " + leading.value_or(Best()).goal.metric : "Best",
        Unit::Number, shownIfAny, [](const Run&, const Best& best) { return best.value; });
    addOfBest("best_file", "Checkpoint", Unit::Text, shownIfAny,
        [](const Run& run, const Best& best) { return run.points[best.point].file; });
    table.columns.back().display = [cell = table.columns.back().cell](std::size_t row) {
        return cell(row).isBlank() ? "" : fileNameOf(cell(row).text());
    };
    table.add("status", "Status", Unit::Text, [set](std::size_t row) { return statusText(*set->runs[row]); })
        .tooltip = [set](std::size_t row) { return verdictOf(*set->runs[row]); };
    table.add(
        "checkpoints", "Saved", Unit::Count, [set](std::size_t row) { return set->runs[row]->stepCount(); });
    table.add("last_step", "Last step", Unit::Count,
        [set](std::size_t row) { return lastStepOf(*set->runs[row]); });
    table.add(
        "path", "Folder", Unit::Text, [set](std::size_t row) { return set->runs[row]->layout.folder; },
        Shown::Nowhere);
    return table;
}

Table runSettingsTable(const RunSetPtr& set, bool withShared)
{
    std::vector<Heading> headings{{"key", "Setting"}};
    for (const auto& name : set->names) {
        headings.push_back({name, name});
    }
    std::vector<Datum::List> rows;
    for (const auto& [key, values] : set->settings) {
        std::ranges::transform(values, std::back_inserter(rows.emplace_back(Datum::List{key})), flatSetting);
    }
    for (const auto& [key, value] : withShared ? set->sharedSettings : Datum::Map()) {
        rows.emplace_back(Datum::List{key}).resize(headings.size(), flatSetting(value));
    }
    auto table =
        tableOf("settings", withShared ? "Settings" : "Settings that differ", headings, std::move(rows));
    table.columns.front().badges = [count = set->settings.size(), withShared](std::size_t row) {
        return withShared && row < count ? std::vector<std::string>{"differs"} : std::vector<std::string>();
    };
    table.emptyText =
        set->sharedSettings.empty() ? "No settings were saved." : "All saved settings are the same.";
    return table;
}

Table distanceTable(const RunDistance& distance)
{
    std::vector<Datum::List> rows;
    for (const auto& step : distance.steps) {
        rows.push_back({wholeIfItIs(step.step), step.fileA, step.fileB, distanceOf(step.whole),
            step.whole.nonFinite > 0 ? Datum(Blank::Unknown) : Datum(step.whole.cosine()),
            !step.error.empty() ? Datum(step.error)
                : step.unpaired > 0
                ? Datum(counted(step.unpaired, "parameter") + " could not be paired, and are left out")
                : Datum(Blank::NotApplicable)});
    }
    auto title = distance.unit;
    title.front() = static_cast<char>(title.front() - 'a' + 'A');
    return tableOf("comparison", "Distance of B from A",
        {{"step", title, Unit::Count}, {"file_a", "A"}, {"file_b", "B"},
            {"rel_l2", "Relative distance", Unit::Change}, {"cosine", "Cosine", Unit::Number},
            {"note", "Note"}},
        std::move(rows));
}

std::string bestRunText(const RunSet& set)
{
    const auto at = set.bestRun.value_or(0);
    const auto& best = set.bests[at];
    if (!set.bestRun || !best) {
        return std::ranges::all_of(set.runs, &Run::isIndexed)
            ? "No metric to rank the runs by: they share no validation loss or accuracy at a checkpoint."
            : "The checkpoints are being listed.";
    }
    const auto& point = set.runs[at]->points[best->point];
    return fmt::format("{} is best: {} {} at {}.", set.names[at], best->goal.metric,
        cellText(best->value, Unit::Number),
        point.atStep ? "step " + cellText(wholeIfItIs(*point.atStep), Unit::Count) : fileNameOf(point.file));
}

std::string distanceText(const RunDistance& distance)
{
    const auto at = [&](const StepDistance* step) {
        return distance.unit + " " + cellText(wholeIfItIs(step->step), Unit::Count);
    };
    const auto* same = distance.lastIdentical();
    const auto* different = distance.firstDifferent();
    if (different == nullptr) {
        return same != nullptr ? fmt::format("Identical at every {} that could be compared, through {}.",
                                     distance.unit, at(same))
            : distance.steps.empty()
            ? fmt::format("They saved no {} in common.", distance.unit)
            : "Their checkpoints cannot be compared: " + distance.steps.front().error + ".";
    }
    auto text = same != nullptr
        ? fmt::format("Identical through {}; they differ at {}.", at(same), at(different))
        : fmt::format("They differ from {} on, the first that both saved.", at(different));
    const auto modules = sumsByModule(different->tensors, heatMapDepth(different->tensors));
    const auto most = std::ranges::max_element(modules, {}, [](const auto& module) {
        return module.second.nonFinite > 0 ? HUGE_VAL : module.second.relativeChange().value_or(0);
    });
    if (most != modules.end() && distanceOf(most->second) != 0) {
        text += fmt::format(" Module {} is furthest apart there.", most->first);
    }
    return different->unpaired == 0
        ? text
        : text + fmt::format(" {} could not be paired.", counted(different->unpaired, "parameter"));
}

Report runsReport(
    const RunSetPtr& set, const RunDistance* distance, std::pair<std::size_t, std::size_t> pair, bool isWhole)
{
    Report report{
        counted(set->runs.size(), "run"), {}, {bestRunText(*set)}, {runsTable(set), eventTable(set)}};
    if (distance != nullptr) {
        report.paragraphs.push_back(fmt::format("A is {} and B is {}. {}", set->names[pair.first],
            set->names[pair.second], distanceText(*distance)));
        report.tables.push_back(distanceTable(*distance));
    }
    for (const auto& run : set->runs) {
        for (const auto& fault : logFaultsOf(*run)) {
            report.paragraphs.push_back("Warning: " + fault);
        }
    }
    if (!isWhole) {
        return report;
    }
    report.curveCharts = curveChartsOf(*set);
    report.tables.insert(report.tables.end(), {runSettingsTable(set, false), logTable(set)});
    if (distance != nullptr) {
        report.heatCharts = {distanceHeatChart(*distance)};
        report.tables.push_back(distanceModuleTable(*distance));
    }
    return report;
}

Datum::Map runsJson(const RunSet& set, const RunDistance* distance)
{
    Datum::List runs;
    for (std::size_t at = 0; at < set.runs.size(); ++at) {
        const auto& run = *set.runs[at];
        Datum::Map json{{"name", set.names[at]}, {"path", run.layout.folder},
            {"checkpoints", run.stepCount()}, {"last_step", lastStepOf(run)}};
        std::ranges::move(runJson(run, set.bests[at]), std::back_inserter(json));
        runs.emplace_back(std::move(json));
    }
    Datum::List settings;
    for (const auto& [key, values] : set.settings) {
        settings.emplace_back(Datum::Map{{"key", key}, {"values", values}});
    }
    Datum::Map json{{"settings", std::move(settings)},
        {"best_run", set.bestRun ? Datum(set.names[*set.bestRun]) : Datum()},
        {"comparison",
            distance == nullptr
                ? Datum()
                : Datum(Datum::Map{{"unit", distance->unit}, {"steps", rowsAsList(distanceTable(*distance))},
                      {"last_identical_step", stepOrBlank(distance->lastIdentical())},
                      {"first_different_step", stepOrBlank(distance->firstDifferent())},
                      {"modules", rowsAsList(distanceModuleTable(*distance))}})}};
    json.emplace_back("runs", std::move(runs));
    return json;
}

} // namespace ckptview
