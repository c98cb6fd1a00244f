#pragma once

#include "core/analysis/survey.h"
#include "core/io/error.h"
#include "core/numerics/pool.h"
#include "core/report/writers.h"

namespace CLI {
class App;
class Option;
} // namespace CLI

namespace ckptview::cli {

/// Exit statuses. Anything thrown becomes kFailed, with its message on standard error.
constexpr int kDone = 0;
constexpr int kFoundSomething = 1;
constexpr int kFailed = 2;

/// Adds a sub-command whose `action` runs once the arguments are parsed and gives the exit status.
CLI::App& addCommand(
    CLI::App& program, const std::string& name, const std::string& description, std::function<int()> action);
int exitStatus();
/// For an argument that names what is read, which may then be "host:path".
CLI::Option* asInput(CLI::Option* option);

void print(std::string_view text);
void printError(std::string_view text);
/// `text`, and then the way out in the command line's terms.
std::string withRemedy(std::string_view text, Remedy remedy);

/// --json, --csv, --html and --table.
struct Output {
    bool json = false;
    bool csv = false;
    bool html = false;
    std::string table;

    void addTo(CLI::App& command, bool hasTables = false);
    /// After addTo(), for a command whose result is a whole Report.
    void addHtmlTo(CLI::App& command);
    bool isText() const { return !json && !csv && !html; }
    /// The one that --table names, else the one called `usual`; throws if there is none.
    const Table& choose(const std::vector<Table>& tables, std::string_view usual) const;
    /// As text or HTML, or its chosen table as CSV.
    void print(const Report& report, std::string_view usualTable) const;
};

/// --model, and with `hasGroups` --depth and --rules.
struct Opening {
    std::optional<std::string> model;
    unsigned depth = 0;
    std::string rules;
    std::optional<View> view;
    /// Merged into what is opened.
    std::string adapter;

    void addTo(CLI::App& command, bool hasGroups = false);
    /// --stored and --decoded. `usual` is only for the help.
    void addViewTo(CLI::App& command, View usual);
    /// --adapter, after addViewTo().
    void addAdapterTo(CLI::App& command);
    /// In the view that a flag names, else in `usual`.
    SurveyPtr open(const std::string& path, View usual = View::Stored) const;
};

/// Says on standard error how much the reading that follows takes from a server, if anything.
void announceFetch(std::uint64_t sizeBytes, std::string_view bound = "about");

/// Shows `progress` on standard error while `work` runs, if that is a terminal.
void withProgress(std::string_view label, const Progress& progress, const std::function<void()>& work);
/// For work in stages: `status` gives the current label and fraction.
void withProgress(
    const std::function<std::pair<std::string_view, double>()>& status, const std::function<void()>& work);

// One for each file of commands.
void addInspectCommands(CLI::App& program);
void addCompareCommands(CLI::App& program);
void addRunCommands(CLI::App& program);
void addPortingCommands(CLI::App& program);
void addConvertCommands(CLI::App& program);
void addOnnxCommands(CLI::App& program);
void addLoaderCommand(CLI::App& program);

} // namespace ckptview::cli
