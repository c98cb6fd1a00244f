#include "app/cli/command.h"
#include "core/analysis/traffic.h"
#include "core/formats/json.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/report/file_report.h"
#include "core/report/finding_table.h"
#include "core/report/info_report.h"
#include "core/report/tensor_table.h"
#include "core/report/training_views.h"
#include "core/report/treemap.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

namespace ckptview::cli {
namespace {

struct InspectArguments {
    std::vector<std::string> files;
    std::string file;
    std::string path;
    std::string filter;
    std::uint64_t limit = 1000;
    bool stats = false;
    bool all = false;
    Opening opening;
    Output output;
};

/// The tables that take work of their own. Each has its rows only if it is the one that is `wanted`.
void addTablesOnDemand(const SurveyPtr& survey, const std::string& wanted, std::vector<Table>& tables)
{
    const auto add = [&](const char* name, const std::function<Table()>& make) {
        tables.push_back(wanted == name ? make() : Table());
        tables.back().name = name;
    };
    add("kinds", [&] { return kindTable(treemapByKind(*survey)); });
    add("optimizer_groups", [&] { return groupSettingsOf(survey->training).groups; });
    add("optimizer_settings", [&] { return groupSettingsOf(survey->training).shared; });
    add("schedule", [&] { return scheduleTable(schedulesOf(*survey)); });
    add("adam_updates", [&] {
        Progress progress;
        std::shared_ptr<const AdamUpdates> updates;
        announceFetch(bytesToScan(*survey->checkpoint), "up to");
        withProgress("Reading", progress, [&] { updates = adamUpdatesOf(survey, progress); });
        std::ranges::for_each(updates->notes, printError);
        return adamUpdateTable(updates);
    });
}

int runInfo(const InspectArguments& arguments)
{
    const auto& output = arguments.output;
    std::vector<SurveyPtr> surveys;
    for (const auto& file : arguments.files) {
        surveys.push_back(arguments.opening.open(file, View::Decoded));
    }
    if (output.json) {
        writeJson(infoJson(surveys), {}, print);
    } else if (output.html) {
        output.print(surveys.size() == 1
                ? fileReport(surveys.front(), nullptr)
                : Report{.title = counted(surveys.size(), "checkpoint"), .tables = {sizeTable(surveys)}},
            "");
    } else if (output.csv || !output.table.empty()) {
        if (surveys.size() > 1 && !output.table.empty() && output.table != "files") {
            throw Error(
                "with several files, the only table is \"files\"; ask for the others one file at a time");
        }
        auto report = infoReport(surveys.front(), true);
        report.tables.push_back(sizeTable(surveys));
        addTablesOnDemand(surveys.front(), output.table, report.tables);
        output.print(report, surveys.size() == 1 ? "groups" : "files");
    } else {
        for (const auto& survey : surveys) {
            output.print(infoReport(survey), "");
            print(surveys.size() > 1 ? "\n" : "");
        }
        if (surveys.size() > 1) {
            writeText(sizeTable(surveys), print);
        }
    }
    return kDone;
}

int runTensors(const InspectArguments& arguments)
{
    const Pattern filter(arguments.filter);
    const auto survey = arguments.opening.open(arguments.file);
    const auto wants = [&](TensorId id) {
        const auto* name = survey->nameOf(id);
        return arguments.filter.empty() || filter.isFoundIn(survey->checkpoint->tensors[id].path)
            || (name != nullptr && filter.isFoundIn(*name));
    };
    ScanResultsPtr results;
    if (arguments.stats) {
        Scan scan(survey->checkpoint, {.wants = wants});
        announceFetch(bytesToScan(*survey->checkpoint, wants));
        withProgress("Reading", scan.progress(), [&] { scan.run(); });
        results = scan.results();
    }
    std::vector<NodeId> rows;
    for (TensorId id{}; id < survey->checkpoint->tensorCount(); ++id) {
        if (wants(id)) {
            rows.push_back(id);
        }
    }
    auto table = withRows(tensorTable(survey, results), std::move(rows));
    if (arguments.output.json) {
        if (!results) {
            table.add("stats", "", Unit::Text, [](std::size_t) { return Datum(); });
        }
        writeJson({{"warnings", survey->warnings}}, {table}, print);
        return kDone;
    }
    if (arguments.output.csv) {
        writeCsv(table, print);
    } else if (table.rows > 0) {
        writeText(table, print);
    } else {
        print(arguments.filter.empty() ? table.emptyText + "\n" : "No tensor matches the filter.\n");
    }
    for (const auto& warning : survey->warnings) {
        printError("warning: " + warning);
    }
    return kDone;
}

void printValues(const Array& array, std::uint64_t count, const Output& output, const Checkpoint& checkpoint)
{
    constexpr std::uint64_t kStep = 65536;
    const TensorReader reader(array);
    const auto perLine = array.shape.empty() || array.shape.back() > 16 ? 8 : array.shape.back();
    std::string out = output.json
        ? fmt::format("{{\n  \"schema\": 1,\n  \"dtype\": {},\n  \"shape\": {},\n  \"values\": [",
              toJson(array.dtypeName()), shapeText(array.shape))
        : output.csv ? "index,value\r\n"
                     : fmt::format("{} {}\n", array.dtypeName(), shapeText(array.shape));
    for (std::uint64_t index = 0; index < count;) {
        for (const auto& value : reader.readData(index, std::min(kStep, count - index))) {
            if (output.json) {
                appendJson(out.append(index == 0 ? "" : ", "), value);
            } else if (output.csv) {
                appendCsvCell(out.append(std::to_string(index)).append(1, ','), value);
                out += "\r\n";
            } else {
                out += fmt::format("{:>15}{}", " " + value.text(),
                    (index + 1) % perLine == 0 || index + 1 == count ? "\n" : "");
            }
            ++index;
        }
        checkpoint.verifyUnchanged();
        print(std::exchange(out, {}));
    }
    print(out
        + (output.json ? "]\n}\n"
                : output.isText() && count < array.elements
                ? fmt::format(
                      "... and {} more; --limit or --all shows them\n", withCommas(array.elements - count))
                : ""));
}

int runValues(const InspectArguments& arguments)
{
    const auto survey = arguments.opening.open(arguments.file);
    const auto& array = survey->checkpoint->array(findTensor(*survey, arguments.path));
    try {
        printValues(array, arguments.all ? array.elements : std::min(arguments.limit, array.elements),
            arguments.output, *survey->checkpoint);
    } catch (const FormatError& error) {
        throw Error(fmt::format("{}: {} cannot be read: {}", arguments.file, arguments.path, error.what()));
    }
    // They say which of two sets of weights these values are of, among other things.
    for (const auto& warning : survey->warnings) {
        printError("warning: " + warning);
    }
    return kDone;
}

int runCheck(const InspectArguments& arguments)
{
    const auto survey = arguments.opening.open(arguments.file, View::Decoded);
    Scan scan(survey->checkpoint, checkingOptions(*survey));
    announceFetch(bytesToScan(*survey->checkpoint));
    withProgress("Checking", scan.progress(), [&] { scan.run(); });
    const auto results = scan.results();
    const auto findings = std::make_shared<const std::vector<Finding>>(findingsOf(*survey, results.get()));
    if (arguments.output.json) {
        writeJson({{"checked", coverageOf(*survey, results.get())}},
            {findingTable(findings), importTable(*survey)}, print);
    } else if (arguments.output.html) {
        auto report = fileReport(survey, results);
        Progress progress;
        withProgress("Reading Adam's moments", progress, [&] { addAdamUpdate(report, survey, progress); });
        arguments.output.print(report, "");
    } else {
        arguments.output.print(arguments.output.isText()
                ? checkReport(survey, *results, findings, arguments.all)
                : fileReport(survey, results),
            "findings");
    }
    return std::ranges::any_of(
               *findings, [](const Finding& finding) { return finding.severity() != Severity::Note; })
        ? kFoundSomething
        : kDone;
}

} // namespace

void addInspectCommands(CLI::App& program)
{
    const auto arguments = std::make_shared<InspectArguments>();
    const auto add = [&](const char* name, const char* description,
                         int (*run)(const InspectArguments&)) -> CLI::App& {
        auto& command = addCommand(program, name, description, [arguments, run] { return run(*arguments); });
        if (run == runInfo) {
            asInput(
                command.add_option("FILE", arguments->files, "Checkpoints: files, shard indexes or folders"))
                ->required();
        } else {
            asInput(command.add_option(
                        "FILE", arguments->file, "A checkpoint: a file, a shard index or a folder"))
                ->required();
        }
        arguments->output.addTo(command, run == runInfo);
        if (run == runInfo || run == runCheck) {
            arguments->output.addHtmlTo(command);
        }
        arguments->opening.addTo(command, run != runValues);
        arguments->opening.addViewTo(
            command, run == runInfo || run == runCheck ? View::Decoded : View::Stored);
        arguments->opening.addAdapterTo(command);
        return command;
    };
    add("info", "Show what is in checkpoints, without reading their values", runInfo);

    auto& tensors = add("tensors", "List every tensor", runTensors);
    tensors.add_flag("--stats", arguments->stats, "Read the values and add their statistics");
    tensors.add_option("--filter", arguments->filter, "Only tensors whose path or name matches")
        ->type_name("REGEX");

    auto& values = add("values", "Print a tensor's values in row-major order", runValues);
    values.add_option("PATH", arguments->path, "The tensor's path, or its name in the model")->required();
    values.add_option("--limit", arguments->limit, "How many values (1000 by default)")
        ->check(CLI::NonNegativeNumber.description(""))
        ->type_name("N");
    values.add_flag("--all", arguments->all, "Every value");

    add("check", "Read every byte and report what is wrong; exits with 1 on a warning or error", runCheck)
        .add_flag("--all", arguments->all, "In text, list every finding of each kind");
}

} // namespace ckptview::cli
