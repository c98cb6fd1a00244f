#include "app/cli/command.h"
#include "core/io/error.h"
#include "core/io/resources.h"
#include "core/io/text.h"
#include "core/python/port_imports.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

namespace ckptview::cli {
namespace {

struct PortArguments {
    std::string folder;
    std::string from = "torch";
    std::vector<std::string> excludes;
    bool write = false;
};

int runPortImports(const PortArguments& arguments)
{
    auto plan = planPort(arguments.folder,
        {arguments.from == "torch" ? PortSource::Torch : PortSource::MsAdapter, arguments.excludes});
    std::size_t changed = 0;
    for (const auto& file : plan.files) {
        try {
            if (arguments.write) {
                writePorted(file);
            }
        } catch (const Error& error) {
            plan.errors.emplace_back(error.what());
            continue;
        }
        print(file.diff);
        ++changed;
    }
    // Standard output holds the diff alone, for `patch`.
    std::ranges::for_each(plan.warnings, printError);
    std::ranges::for_each(plan.errors, printError);
    printError(fmt::format("{} {} of {}{}", arguments.write ? "changed" : "would change", withCommas(changed),
        counted(plan.filesRead, "Python file"), arguments.write || changed == 0 ? "" : "; --write does it"));
    return plan.errors.empty() ? kDone : kFailed;
}

} // namespace

void addPortingCommands(CLI::App& program)
{
    const auto porting = std::make_shared<PortArguments>();
    auto& port = addCommand(program, "port-imports", "Point Python imports at MindTorch, and print the diff",
        [porting] { return runPortImports(*porting); });
    port.add_option("FOLDER", porting->folder, "A folder of Python code, or one file")->required();
    port.add_option("--from", porting->from, "What the code imports now")
        ->check(CLI::IsMember({"torch", "msadapter"}))
        ->capture_default_str();
    port.add_option("--exclude", porting->excludes, "Leave these files or folders alone; may be repeated")
        ->type_name("PATTERN")
        ->allow_extra_args(false);
    port.add_flag("--write", porting->write, "Change the files");

    addCommand(
        program, "trace-helper", "Print ckptview_trace.py, which records a model's layers for diff", [] {
            print(resource("python/ckptview_trace.py"));
            return kDone;
        });
}

} // namespace ckptview::cli
