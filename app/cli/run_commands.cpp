#include "app/cli/command.h"
#include "core/analysis/runs/run_logs.h"
#include "core/analysis/traffic.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/report/run_charts.h"
#include "core/report/run_report.h"
#include "core/report/runs_report.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace ckptview::cli {

namespace {

struct RunArguments {
    std::vector<std::string> paths;
    Opening opening;
    std::string best;
    bool noCache = false;
    Output output;

    RunOptions options() const
    {
        return {.model = opening.model,
            .cacheFolder = noCache ? "" : cacheFolder(),
            .leastCachedBytes = kWorthCachingBytes,
            .view = opening.view.value_or(View::Decoded)};
    }
    std::optional<Goal> goal() const { return best.empty() ? std::nullopt : std::optional(parseGoal(best)); }
    bool wantsTable() const { return output.csv || !output.table.empty(); }
};

RunSetPtr measuredSet(std::vector<Run> runs, const RunArguments& arguments)
{
    const auto goal = arguments.goal();
    if (goal && std::ranges::none_of(runs, [&](const Run& run) { return bestOf(run, goal).has_value(); })) {
        const auto names = metricNamesOf(runs.front());
        throw Error(fmt::format("no checkpoint has a value of {}; {}", goal->metric,
            names.empty() ? "no metrics were saved or logged" : "the metrics are " + listed(names, 20)));
    }
    auto remoteBytes = runs.size() == 2 ? bytesToSetApart(runs[0], runs[1]) : 0;
    for (const auto& run : runs) {
        remoteBytes += bytesToMeasure(run);
    }
    announceFetch(remoteBytes, "up to about");
    std::vector<RunPtr> measured;
    for (auto& run : runs) {
        Progress progress;
        withProgress(runs.size() == 1 ? "Reading"
                                      : fmt::format("Reading run {} of {}", measured.size() + 1, runs.size()),
            progress, [&] { measureRun(run, arguments.options(), progress); });
        measured.push_back(std::make_shared<const Run>(std::move(run)));
    }
    return setOf(std::move(measured), goal);
}

int runRun(const RunArguments& arguments)
{
    const auto& output = arguments.output;
    const auto set = measuredSet({indexRun(arguments.paths, arguments.options())}, arguments);
    const auto& run = set->runs.front();
    if (output.json) {
        writeJson(runJson(*run, set->bests.front()), {withoutMetricColumns(runTable(run))}, print);
        return kDone;
    }
    auto report = runReport(set, output.html || !output.table.empty());
    if (arguments.wantsTable()) {
        report.tables.insert(report.tables.end(),
            {runTable(run), curveTable(run), runSettingsTable(set, true),
                tableOf(report.curveCharts, "metrics", "Metrics")});
    }
    output.print(report, "checkpoints");
    return kDone;
}

int runRuns(const RunArguments& arguments)
{
    const auto& output = arguments.output;
    const auto layouts = layoutsOfRuns(arguments.paths);
    std::vector<Run> runs(layouts.size());
    forEach(runs.size(), [&](std::size_t at) { runs[at] = indexRun(layouts[at], arguments.options()); });
    const auto set = measuredSet(std::move(runs), arguments);
    RunDistance between;
    const auto* distance = set->runs.size() == 2 ? &between : nullptr;
    if (distance != nullptr) {
        Progress progress;
        withProgress("Comparing", progress,
            [&] { between = distanceBetween(*set->runs[0], *set->runs[1], arguments.options(), progress); });
    }
    if (output.json) {
        writeJson(runsJson(*set, distance), {}, print);
        return kDone;
    }
    auto report = runsReport(set, distance, {0, 1}, output.html || !output.table.empty());
    if (!output.table.empty()) {
        report.tables.push_back(tableOf(report.curveCharts, "metrics", "Metrics"));
    }
    output.print(report, "runs");
    return kDone;
}

} // namespace

void addRunCommands(CLI::App& program)
{
    const auto arguments = std::make_shared<RunArguments>();
    auto& run = addCommand(program, "run", "Follow a training run and find where it went wrong",
        [arguments] { return runRun(*arguments); });
    asInput(run.add_option("PATH", arguments->paths,
                "A run's folder, its folder of checkpoints, or the checkpoints themselves"))
        ->required();
    auto& runs = addCommand(program, "runs", "Set training runs side by side: curves, settings and weights",
        [arguments] { return runRuns(*arguments); });
    asInput(runs.add_option("PATH", arguments->paths, "Runs, or folders with runs at any depth"))->required();
    for (auto* command : {&run, &runs}) {
        command->add_option("--best", arguments->best, "Choose the best checkpoint by this metric")
            ->type_name("NAME[:min|:max]");
        command->add_flag("--no-cache", arguments->noCache, "Read every checkpoint again, and keep nothing");
        arguments->opening.addTo(*command);
        arguments->opening.addViewTo(*command, View::Decoded);
        arguments->output.addTo(*command, true);
        arguments->output.addHtmlTo(*command);
    }
}

} // namespace ckptview::cli
