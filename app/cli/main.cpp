#include "app/cli/command.h"
#include "core/io/descriptor.h"
#include "core/io/process.h"

#include <CLI/CLI.hpp>

#include <cstdio>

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
            program.parse(argc, argv);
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
