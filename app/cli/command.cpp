#include "app/cli/command.h"

#include "core/analysis/adapter_merge.h"
#include "core/formats/registry.h"
#include "core/io/descriptor.h"
#include "core/io/error.h"
#include "core/io/process.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/remote/hosts.h"
#include "core/report/html_report.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <condition_variable>
#include <cstdio>
#include <thread>

namespace ckptview::cli {
namespace {

int commandStatus = kDone;

/// A failure here has nowhere to be reported, and must not end the program.
void toStandardError(std::string_view text)
{
    std::fwrite(text.data(), 1, text.size(), stderr);
}

} // namespace

CLI::App& addCommand(
    CLI::App& program, const std::string& name, const std::string& description, std::function<int()> action)
{
    return *program.add_subcommand(name, description)->callback([action = std::move(action)] {
        commandStatus = action();
    });
}

CLI::Option* asInput(CLI::Option* option)
{
    return option->transform([](const std::string& text) { return spelledOutAddress(text).value_or(text); });
}

int exitStatus()
{
    return commandStatus;
}

void print(std::string_view text)
{
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) {
        throwSystemError("cannot write the output");
    }
}

void printError(std::string_view text)
{
    toStandardError(fmt::format("ckptview-cli: {}\n", printable(text)));
}

std::string withRemedy(std::string_view text, Remedy remedy)
{
    const auto wayOut = [remedy]() -> std::string_view {
        switch (remedy) {
        case Remedy::None: break;
        case Remedy::OpenAsRun: return "name one of them, or view them together with `run`";
        case Remedy::OpenAsRuns: return "name one of them, or set them side by side with `runs`";
        case Remedy::ListTensors: return "`ckptview-cli tensors` lists the paths";
        case Remedy::Overwrite: return "--force replaces it";
        case Remedy::SkipDamaged: return "--skip-damaged converts the tensors that are whole";
        case Remedy::ChooseDType: return "--dtype float32 keeps every value";
        case Remedy::Exclude: return "--exclude leaves tensors out";
        case Remedy::Rename: return "--rename changes names";
        case Remedy::TakeEverything: return "--all takes every tensor";
        case Remedy::GiveWeights: return "--weights names the file that has it";
        case Remedy::SetRemoteCommand: return "CKPTVIEW_REMOTE_COMMAND sets the command that starts it";
        }
        return {};
    }();
    return wayOut.empty() ? std::string(text) : fmt::format("{}; {}", text, wayOut);
}

void Output::addTo(CLI::App& command, bool hasTables)
{
    auto* asJson = command.add_flag("--json", json, "Print JSON");
    command.add_flag("--csv", csv, "Print CSV")->excludes(asJson);
    if (hasTables) {
        command
            .add_option("--table", table, "Print only this table, as text or CSV; a wrong name lists them")
            ->type_name("NAME")
            ->excludes(asJson);
    }
}

void Output::addHtmlTo(CLI::App& command)
{
    auto* asHtml = command.add_flag("--html", html, "Print one self-contained HTML page, with its charts");
    for (const auto* other : {"--json", "--csv", "--table"}) {
        if (auto* option = command.get_option_no_throw(other)) {
            asHtml->excludes(option);
        }
    }
}

const Table& Output::choose(const std::vector<Table>& tables, std::string_view usual) const
{
    std::vector<std::string> names;
    for (const auto& each : tables) {
        if (each.name == (table.empty() ? usual : table)) {
            return each;
        }
        names.push_back(each.name);
    }
    throw Error(fmt::format("there is no table \"{}\"; the tables are {}", table, joined(names, ", ")));
}

void Output::print(const Report& report, std::string_view usualTable) const
{
    if (html) {
        cli::print(toHtml(report));
    } else if (csv) {
        writeCsv(choose(report.tables, usualTable), cli::print);
    } else if (!table.empty()) {
        writeText(choose(report.tables, usualTable), cli::print);
    } else {
        writeText(report, cli::print);
    }
}

void Opening::addTo(CLI::App& command, bool hasGroups)
{
    command
        .add_option_function<std::string>(
            "--model", [this](const std::string& path) { model = path; },
            "Take the network at this path as the model")
        ->type_name("PATH");
    if (!hasGroups) {
        return;
    }
    auto* byDepth = command.add_option("--depth", depth, "Group by the first N parts of the module path")
                        ->check(CLI::Range(1U, 1000U).description(""))
                        ->type_name("N");
    command.add_option("--rules", rules, "Group by the rules in this file")
        ->type_name("FILE")
        ->excludes(byDepth);
}

void Opening::addViewTo(CLI::App& command, View usual)
{
    const auto add = [&](const char* flag, View chosen, const std::string& help) {
        return command.add_flag_callback(
            flag, [this, chosen] { view = chosen; }, help + (chosen == usual ? " (the default)" : ""));
    };
    add("--stored", View::Stored, "Take the tensors as the files hold them");
    add("--decoded", View::Decoded, "Take a quantized layer as the one weight that it stands for")
        ->excludes("--stored");
}

void Opening::addAdapterTo(CLI::App& command)
{
    asInput(command.add_option("--adapter", adapter, "Merge this LoRA into the model; implies --decoded"))
        ->type_name("PATH")
        ->excludes("--stored");
}

SurveyPtr Opening::open(const std::string& path, View usual) const
{
    SurveyOptions options{model, depth > 0 ? std::optional(depth) : std::nullopt,
        rules.empty() ? nullptr : loadRules(rules), view.value_or(usual)};
    // Kept until exit: freeing the index of a large file piece by piece takes longer than printing it.
    static auto* const opened = new std::vector<SurveyPtr>;
    const auto survey = surveyOf(openCheckpoint(path), std::move(options));
    return opened->emplace_back(adapter.empty() ? survey : withAdapter(survey, openCheckpoint(adapter)));
}

void announceFetch(std::uint64_t sizeBytes, std::string_view bound)
{
    if (sizeBytes > 0) {
        printError(
            fmt::format("this fetches {} {} ({})", bound, humanBytes(sizeBytes), counted(sizeBytes, "byte")));
    }
}

void withProgress(std::string_view label, const Progress& progress, const std::function<void()>& work)
{
    withProgress([&] { return std::pair(label, progress.fraction()); }, work);
}

void withProgress(
    const std::function<std::pair<std::string_view, double>()>& status, const std::function<void()>& work)
{
    std::jthread display;
    if (standardErrorIsTerminal()) {
        display = std::jthread([&](const std::stop_token& stop) {
            std::mutex mutex;
            std::unique_lock lock(mutex);
            std::condition_variable_any pause;
            while (!pause.wait_for(
                lock, stop, std::chrono::milliseconds(300), [&] { return stop.stop_requested(); })) {
                const auto [label, fraction] = status();
                toStandardError(fmt::format("\r{} {:3.0f} %\x1b[K", label, 100 * fraction));
            }
            toStandardError("\r\x1b[K");
        });
    }
    work();
}

} // namespace ckptview::cli
