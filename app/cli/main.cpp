#include "app/cli/command.h"
#include "core/host/server.h"
#include "core/io/descriptor.h"
#include "core/io/process.h"
#include "core/io/text.h"
#include "core/remote/hosts.h"
#include "core/remote/locations.h"
#include "core/remote/ssh_store.h"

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
            arguments.begin(), text.substr(0, value) + ckptview::withoutSecrets(text.substr(value)));
    }
    return arguments;
}

void showHostsOnStandardError()
{
    using namespace ckptview;
    // Where nobody watches, the message for a failure has the last of them.
    if (standardErrorIsTerminal()) {
        onSshMessage(
            [](const std::string& host, const std::string& line) { cli::printError(host + ": " + line); });
    }
    onLargeOpening([](const std::string& path, std::uint64_t sizeBytes) {
        cli::printError(path + ": opening it fetches about " + humanBytes(sizeBytes));
    });
}

} // namespace

int main(int argc, char** argv)
{
    using namespace ckptview::cli;
    try {
        ckptview::prepareProcess();
        CLI::App program("Inspect, check, compare and convert machine-learning checkpoints, without running "
                         "any code from them.",
            "ckptview-cli");
        // Or "/runs/a.pt" would be an option there.
        program.allow_windows_style_options(false);
        program.set_version_flag("--version", "ckptview " CKPTVIEW_VERSION);
        program.require_subcommand(1);
        addInspectCommands(program);
        addCompareCommands(program);
        addRunCommands(program);
        addPortingCommands(program);
        addConvertCommands(program);
        addOnnxCommands(program);
        addLoaderCommand(program);
        addCommand(program, "serve",
            "Answer another ckptview on standard input and output; ssh starts it on a host",
            []() -> int { ckptview::serve(); });
        showHostsOnStandardError();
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
