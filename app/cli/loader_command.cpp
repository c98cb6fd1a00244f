#include "app/cli/command.h"
#include "core/python/loader_code.h"
#include "core/remote/locations.h"

#include <CLI/CLI.hpp>

namespace ckptview::cli {
namespace {

struct LoaderArguments {
    std::string file;
    std::string framework;
    bool json = false;
    Opening opening;
};

int runLoader(const LoaderArguments& arguments)
{
    const auto survey = arguments.opening.open(arguments.file);
    const auto* named = std::ranges::find_if(
        kLoaderTargets, [&](LoaderTarget each) { return nameOf(each) == arguments.framework; });
    const auto target = named != kLoaderTargets.end() ? *named : loaderTargetsFor(*survey).front();
    const auto code = loadingCode(*survey, target);
    if (isRemote(arguments.file)) {
        printError(
            "warning: the code loads a local file; download it, and put its path in place of the address");
    }
    if (arguments.json) {
        writeJson({{"for", nameOf(target)}, {"code", code}}, {}, print);
    } else {
        print(code);
    }
    return kDone;
}

} // namespace

void addLoaderCommand(CLI::App& program)
{
    const auto arguments = std::make_shared<LoaderArguments>();
    std::vector<std::string> frameworks(kLoaderTargets.size());
    std::ranges::transform(
        kLoaderTargets, frameworks.begin(), [](LoaderTarget each) { return nameOf(each); });

    auto& command = addCommand(program, "loader", "Print Python that loads a file, or resumes its training",
        [arguments] { return runLoader(*arguments); });
    asInput(command.add_option("FILE", arguments->file, "A checkpoint"))->required();
    command.add_option("--for", arguments->framework, "The framework; by default the file's own")
        ->check(CLI::IsMember(frameworks));
    arguments->opening.addTo(command);
    asInput(command.add_option(
                "--adapter", arguments->opening.adapter, "Load the model with this LoRA merged in"))
        ->type_name("PATH");
    command.add_flag("--json", arguments->json, "Print JSON");
}

} // namespace ckptview::cli
