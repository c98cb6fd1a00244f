#include "app/cli/command.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remote/locations.h"
#include "core/report/conversion_report.h"

#include <CLI/CLI.hpp>

namespace ckptview::cli {
namespace {

struct ConvertArguments {
    std::string input;
    std::string out;
    std::string tensorPath;
    std::string format;
    std::string dtype;
    std::string names;
    std::string shardSize;
    bool force = false;
    bool isDryRun = false;
    ConvertOptions options;
    Opening opening;
    Output output;
};

int carryOut(Plan planned, const ConvertArguments& arguments)
{
    if (!planned.problems.empty()) {
        std::vector<std::string> sentences;
        for (const auto& [text, remedy] : planned.problems) {
            sentences.push_back(withRemedy(text, remedy));
        }
        throw Error(joined(sentences, ". ")).at(planned.survey->checkpoint->path);
    }
    ConversionResult result;
    if (arguments.isDryRun) {
        checkOutputs(planned, arguments.out);
        result.plan = std::move(planned);
    } else {
        if (isRemote(arguments.input)) {
            std::uint64_t sizeBytes = 0;
            for (const auto& tensor : planned.tensors) {
                sizeBytes += planned.survey->checkpoint->array(tensor.source).sizeBytes;
            }
            // They are read again to prove the result.
            announceFetch(2 * sizeBytes, "up to about");
        }
        Conversion conversion(std::move(planned), arguments.out, arguments.force);
        withProgress(
            [&] {
                const auto status = conversion.status();
                return std::pair(status.stage, status.fraction);
            },
            [&] { result = conversion.run(); });
    }
    const auto plan = std::make_shared<const Plan>(std::move(result.plan));
    if (arguments.output.json) {
        const Datum::Map seconds{
            {"write", result.writeSeconds}, {"verify", result.verifySeconds}, {"sync", result.syncSeconds}};
        writeJson({{"format", infoOf(plan->options.target).name}, {"source", plan->sourcePath},
                      {"files", result.paths}, {"bytes", plan->sizeBytes()}, {"warnings", plan->warnings},
                      {"seconds", arguments.isDryRun ? Datum() : Datum(seconds)}},
            {planTable(plan), leftBehindTable(*plan)}, print);
    } else {
        arguments.output.print(
            conversionReport(plan, result.paths, arguments.isDryRun || arguments.output.csv), "tensors");
    }
    return kDone;
}

int runConvert(const ConvertArguments& arguments)
{
    const bool makesFolder =
        arguments.out.ends_with('/') || (!targetOfExtension(arguments.out) && isFolder(arguments.out));
    const auto target = !arguments.format.empty() ? targetNamed(arguments.format)
        : makesFolder                             ? Target::Safetensors
                                                  : targetOfExtension(arguments.out);
    if (!target) {
        throw Error(arguments.out
            + ": its extension names no format; use .safetensors, .pth, .ckpt or .npz, give --to, or end it "
              "with / for a model's folder");
    }
    auto options = arguments.options;
    options.target = *target;
    options.makesFolder = makesFolder;
    options.dtype = dtypeNamed(arguments.dtype);
    options.naming = arguments.names.empty() ? Naming::Unchanged
        : arguments.names == "torch"         ? Naming::Torch
                                             : Naming::MindSpore;
    options.maxShardBytes = arguments.shardSize.empty() ? 0 : parseByteSize(arguments.shardSize);
    const auto survey = arguments.opening.open(arguments.input, makesFolder ? View::Decoded : View::Stored);
    return carryOut(planConversion(survey, std::move(options)), arguments);
}

int runSaveTensor(const ConvertArguments& arguments)
{
    const auto survey = arguments.opening.open(arguments.input);
    return carryOut(planTensor(survey, findTensor(*survey, arguments.tensorPath)), arguments);
}

} // namespace

void addConvertCommands(CLI::App& program)
{
    const auto arguments = std::make_shared<ConvertArguments>();
    auto& options = arguments->options;
    std::vector<std::string> formats;
    for (const auto& info : modelTargets()) {
        formats.emplace_back(info.name);
    }
    std::vector<std::string> dtypes;
    for (const auto dtype : castTypes()) {
        dtypes.emplace_back(nameOf(dtype));
    }

    auto& convert =
        addCommand(program, "convert", "Write a model's weights in another format, and prove the result",
            [arguments] { return runConvert(*arguments); });
    asInput(convert.add_option("IN", arguments->input, "A checkpoint: a file, a shard index or a folder"))
        ->required();
    convert
        .add_option("OUT", arguments->out,
            "The file to write; or a folder, ending with /, for a plain model with its config and tokenizer")
        ->required();
    convert.add_option("--to", arguments->format, "The format; by default from OUT's extension")
        ->check(CLI::IsMember(formats))
        ->type_name("FORMAT");
    convert.add_option("--dtype", arguments->dtype, "Cast floating tensors, to nearest even")
        ->check(CLI::IsMember(dtypes))
        ->type_name("T");
    convert.add_flag("--keep-prefix", options.keepsPrefix, "Keep wrapper prefixes such as \"module.\"");
    convert.add_option("--names", arguments->names, "Use the names of this framework's own layers")
        ->check(CLI::IsMember({"torch", "mindspore"}))
        ->type_name("FRAMEWORK");
    convert.add_option("--rename", options.renames, "Rewrite names; \\1 is the first group; may be repeated")
        ->type_name("REGEX=REPLACEMENT")
        ->allow_extra_args(false);
    convert.add_option("--filter", options.filter, "Only tensors whose name matches")->type_name("REGEX");
    convert.add_option("--exclude", options.exclude, "Leave out tensors whose name matches")
        ->type_name("REGEX");
    convert.add_flag("--ema", options.takesAverage, "Take the moving average of the weights");
    convert.add_flag("--all", options.takesAll, "Take every tensor of the file, named by its path");
    convert.add_flag("--skip-damaged", options.skipsDamaged, "Convert the whole tensors of a damaged file");
    convert
        .add_option("--max-shard-size", arguments->shardSize, "Split safetensors into shards, such as 5GB")
        ->type_name("SIZE");
    convert.add_flag("--dry-run", arguments->isDryRun, "Show what would be written, and write nothing");

    auto& save = addCommand(program, "save-tensor", "Write one tensor as a NumPy .npy file",
        [arguments] { return runSaveTensor(*arguments); });
    asInput(save.add_option("FILE", arguments->input, "A checkpoint: a file, a shard index or a folder"))
        ->required();
    save.add_option("PATH", arguments->tensorPath, "The tensor's path, or its name in the model")->required();
    save.add_option("OUT", arguments->out, "The file to write")->required();

    for (auto* command : {&convert, &save}) {
        command->add_flag("--force", arguments->force, "Replace OUT if it exists");
        arguments->opening.addTo(*command);
        arguments->opening.addViewTo(*command, View::Stored);
        arguments->opening.addAdapterTo(*command);
        arguments->output.addTo(*command);
    }
    convert.get_option("--all")->excludes("--model");
    convert.get_option("--stored")
        ->description("Take the tensors as the files hold them (the default, unless OUT is a folder)");
}

} // namespace ckptview::cli
