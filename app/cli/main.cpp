#include "app/cli/command.h"
#include "core/io/descriptor.h"
#include "core/io/process.h"
#include "core/remote/locations.h"

#include <CLI/CLI.hpp>

#include <cstdio>

namespace {

/// Last first, as the parser takes them. Addresses lose their signatures here, so that no message can quote
/// one.
std::vector<std::string> argumentsOf(int argc, char** argv)
{
    std::vector<std::string> arguments;
    for (int i = 1; i < argc; ++i) {
        const std::string text = argv[i];
        const auto value = text.starts_with("--") ? text.find('=') + 1 : 0;
        arguments.insert(
            arguments.begin(), text.substr(0, value) + ckptview::publicNameOf(text.substr(value)));
    }
    return arguments;
}

} // namespace

int main(int argc, char** argv)
{
    using namespace ckptview::cli;
    try {
        ckptview::surviveFileSizeLimit();
        CLI::App program("Inspect, check, compare and convert machine-learning checkpoints, without running "
                         "any code from them.",
            "ckptview-cli");
        program.set_version_flag("--version", "ckptview " CKPTVIEW_VERSION);
        program.require_subcommand(1);
        addInspectCommands(program);
        addCompareCommands(program);
        addRunCommands(program);
        addPortingCommands(program);
        addConvertCommands(program);
        addOnnxCommands(program);
        addLoaderCommand(program);
        try {
            program.parse(argumentsOf(argc, argv));
        } catch (const CLI::ParseError& error) {
            return program.exit(error) == 0 ? kDone : kFailed;
        }
        if (std::fflush(stdout) != 0) {
            ckptview::throwSystemError("cannot write the output");
        }
        return exitStatus();
    } catch (const std::bad_alloc&) {
        std::fputs("ckptview-cli: the memory limit was reached\n", stderr);
    } catch (const ckptview::Error& error) {
        printError(withRemedy(error.what(), error.remedy()));
    } catch (const std::exception& error) {
        printError(error.what());
    }
    return kFailed;
}
