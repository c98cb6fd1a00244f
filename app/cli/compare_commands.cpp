#include "app/cli/command.h"
#include "core/analysis/adapter_merge.h"
#include "core/analysis/traffic.h"
#include "core/io/error.h"
#include "core/report/diff_report.h"

#include <CLI/CLI.hpp>

namespace ckptview::cli {
namespace {

struct DiffArguments {
    std::string a;
    std::string b;
    Opening opening;
    std::optional<std::string> modelA;
    std::optional<std::string> modelB;
    std::string adapterA;
    std::string adapterB;
    std::vector<std::string> maps;
    DiffOptions options;
    bool fetchesAll = false;
    Output output;
};

int runDiff(DiffArguments& arguments)
{
    arguments.options.trustsHashes = !arguments.fetchesAll;
    for (const auto& rule : arguments.maps) {
        arguments.options.renamings.emplace_back(rule);
    }
    const auto open = [&](const std::string& path, const std::optional<std::string>& model,
                          const std::string& adapter) {
        auto opening = arguments.opening;
        opening.adapter = adapter;
        if (model) {
            opening.model = model;
        }
        return opening.open(path, View::Decoded);
    };
    const auto first = open(arguments.a, arguments.modelA, arguments.adapterA);
    const auto [a, b] = sidesToCompare(first, open(arguments.b, arguments.modelB, arguments.adapterB));
    Comparison comparison(a, b, arguments.options);
    announceFetch(bytesToCompare(*comparison.results()->plan));
    withProgress("Comparing", comparison.progress(), [&] { comparison.run(); });
    const auto diff = comparison.results();
    if (arguments.output.json) {
        writeJson(diffJson(*diff), {diffTable(diff), settingTable(diff->plan)}, print);
    } else {
        arguments.output.print(
            diffReport(diff, arguments.output.csv || !arguments.output.table.empty(), arguments.output.html),
            "tensors");
    }
    return diff->hasDifferences() ? kFoundSomething : kDone;
}

} // namespace

void addCompareCommands(CLI::App& program)
{
    const auto diffing = std::make_shared<DiffArguments>();
    auto& diff = addCommand(program, "diff", "Compare two checkpoints or traces; exits with 1 if they differ",
        [diffing] { return runDiff(*diffing); });
    asInput(diff.add_option("A", diffing->a, "The earlier or reference checkpoint"))->required();
    asInput(diff.add_option("B", diffing->b, "The other checkpoint"))->required();
    diff.add_flag(
        "--all", diffing->options.all, "Also compare optimizer state and the other tensors, by path");
    diff.add_option_function<double>(
            "--atol", [diffing](double value) { diffing->options.atol = value; }, "Absolute tolerance")
        ->check(CLI::NonNegativeNumber.description(""))
        ->type_name("X");
    diff.add_option_function<double>(
            "--rtol", [diffing](double value) { diffing->options.rtol = value; },
            "Tolerance relative to A's value")
        ->check(CLI::NonNegativeNumber.description(""))
        ->type_name("X");
    diff.add_option(
            "--map", diffing->maps, "Rewrite the names that do not pair, on both sides; may be repeated")
        ->type_name("REGEX=REPLACEMENT")
        ->allow_extra_args(false);
    diff.add_flag(
        "--fetch-all", diffing->fetchesAll, "On the hub, also read files with the same hash on both sides");
    diffing->opening.addTo(diff, true);
    diffing->opening.addViewTo(diff, View::Decoded);
    diff.add_option_function<std::string>(
            "--model-a", [diffing](const std::string& path) { diffing->modelA = path; },
            "As --model, for A alone")
        ->type_name("PATH");
    diff.add_option_function<std::string>(
            "--model-b", [diffing](const std::string& path) { diffing->modelB = path; },
            "As --model, for B alone")
        ->type_name("PATH");
    asInput(diff.add_option("--adapter-a", diffing->adapterA, "Merge this LoRA into A"))
        ->type_name("PATH")
        ->excludes("--stored");
    asInput(diff.add_option("--adapter-b", diffing->adapterB, "Merge this LoRA into B"))
        ->type_name("PATH")
        ->excludes("--stored");
    diffing->output.addTo(diff, true);
    diffing->output.addHtmlTo(diff);
}

} // namespace ckptview::cli
