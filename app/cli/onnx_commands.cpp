#include "app/cli/command.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/onnx/build_model.h"
#include "core/onnx/graph_file.h"
#include "core/report/operator_report.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

namespace ckptview::cli {
namespace {

struct OnnxArguments {
    OnnxBuildOptions build;
    std::string weights;
    bool isExternal = false;
    std::string model;
    std::string operatorName;
    std::optional<std::int64_t> opset;
    Opening opening;
    Output output;
};

int runOnnxBuild(const OnnxArguments& arguments)
{
    auto options = arguments.build;
    if (!arguments.weights.empty()) {
        options.weights = arguments.opening.open(arguments.weights);
    }
    if (arguments.isExternal) {
        options.externalFromBytes = 0;
    }
    const auto result = buildOnnxModel(options);
    if (arguments.output.json) {
        writeJson({{"file", options.outputPath}, {"data_file", textOrBlank(result.dataPath)},
                      {"nodes", result.nodes}, {"tensors", result.tensors}, {"bytes", result.sizeBytes},
                      {"warnings", result.warnings}},
            {}, print);
        return kDone;
    }
    for (const auto& warning : result.warnings) {
        printError("warning: " + warning);
    }
    print(fmt::format("Wrote {}{}{}: {}, {}, {}. It was read back and compared.\n",
        printable(options.outputPath), result.dataPath.empty() ? "" : " and ", printable(result.dataPath),
        counted(result.nodes, "node"), counted(result.tensors, "tensor"), humanBytes(result.sizeBytes)));
    return kDone;
}

int runOnnxOp(const OnnxArguments& arguments)
{
    const auto opset = arguments.opset.value_or(onnx::newestOpset());
    if (opset < 1 || opset > onnx::newestOpset()) {
        throw Error(fmt::format("there is no opset {}; we know 1 to {}", opset, onnx::newestOpset()));
    }
    const auto& name = arguments.operatorName;
    const auto* schema =
        name.empty() ? nullptr : &onnx::requireOperator(onnx::domainOfOperator(name), name, opset);
    const auto report = schema != nullptr
        ? operatorReport(*schema)
        : Report{fmt::format("Opset {}", opset), {}, {}, {operatorListTable(opset)}};
    if (arguments.output.json) {
        writeJson(
            schema != nullptr ? operatorJson(*schema) : Datum::Map{{"opset", opset}}, report.tables, print);
    } else {
        arguments.output.print(report, report.tables.front().name);
    }
    return kDone;
}

} // namespace

void addOnnxCommands(CLI::App& program)
{
    const auto arguments = std::make_shared<OnnxArguments>();

    auto& build =
        addCommand(program, "onnx-build", "Make an ONNX model from a graph file and a checkpoint's weights",
            [arguments] { return runOnnxBuild(*arguments); });
    build.add_option("GRAPH", arguments->build.graphPath, "The graph, as JSON")->required();
    build.add_option("OUT", arguments->build.outputPath, "The model to write")->required();
    asInput(
        build.add_option("--weights", arguments->weights, "The checkpoint in which \"from\" is looked up"))
        ->type_name("FILE");
    arguments->opening.addTo(build);
    build.add_flag(
        "--external-data", arguments->isExternal, "Put the weights in OUT.data, as happens from 2 GiB");
    build.add_flag("--force", arguments->build.overwrite, "Replace an existing OUT");
    build.add_flag("--json", arguments->output.json, "Print JSON");

    auto& graph =
        addCommand(program, "onnx-graph", "Print an ONNX model's graph as a graph file", [arguments] {
            writeJson(graphFileOf(*openCheckpoint(arguments->model)), {}, print);
            return kDone;
        });
    asInput(graph.add_option("MODEL", arguments->model, "An ONNX model"))->required();
    graph.add_flag("--json", arguments->output.json, "The output is always JSON");

    auto& op = addCommand(program, "onnx-op", "Print an ONNX operator's attributes, or list the operators",
        [arguments] { return runOnnxOp(*arguments); });
    op.add_option("NAME", arguments->operatorName, "Such as Conv");
    op.add_option_function<std::int64_t>(
          "--opset", [arguments](std::int64_t opset) { arguments->opset = opset; },
          "As in this opset, not the newest")
        ->type_name("N");
    arguments->output.addTo(op);
}

} // namespace ckptview::cli
