#include "core/analysis/runs/run_set.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remote/locations.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace ckptview {

namespace {

void addSettings(RunSet& set)
{
    std::vector<SettingValues> all;
    std::unordered_map<std::string_view, std::size_t> positionOf;
    std::vector<std::size_t> known;
    for (std::size_t run = 0; run < set.runs.size(); ++run) {
        if (set.runs[run]->isIndexed) {
            known.push_back(run);
        }
        for (const auto& [key, value] : set.runs[run]->settings) {
            const auto [found, isNew] = positionOf.emplace(key, all.size());
            if (isNew) {
                all.push_back({key, Datum::List(set.runs.size(), Blank::NotApplicable)});
            }
            all[found->second].values[run] = value;
        }
    }
    for (auto& setting : all) {
        const auto& first = setting.values[known.front()];
        // Whatever its key, a path that leads into each run's own folder is where the output went.
        const bool isOutput = std::ranges::all_of(known, [&](std::size_t run) {
            const auto text = setting.values[run].text();
            const auto parts = split(text, '/');
            return parts.size() > 1
                && std::ranges::find(parts, fileNameOf(set.runs[run]->layout.folder)) != parts.end();
        });
        if (std::ranges::all_of(known, [&](std::size_t run) {
                return setting.values[run] == first || (setting.values[run].isBlank() && first.isBlank());
            })) {
            set.sharedSettings.emplace_back(setting.key, first);
        } else if (!isOutput) {
            set.settings.push_back(std::move(setting));
        }
    }
}

std::optional<std::size_t> bestRunOf(const std::vector<std::optional<Best>>& bests)
{
    std::map<std::pair<std::string, bool>, std::vector<std::pair<double, std::size_t>>> byGoal;
    for (std::size_t run = 0; run < bests.size(); ++run) {
        if (const auto& best = bests[run]) {
            byGoal[{best->goal.metric, best->goal.isLowerBetter}].emplace_back(
                best->goal.isLowerBetter ? best->value : -best->value, run);
        }
    }
    const auto most =
        std::ranges::max_element(byGoal, {}, [](const auto& each) { return each.second.size(); });
    // Runs that are each measured by another metric have no best.
    return most == byGoal.end() || (byGoal.size() > 1 && most->second.size() == 1)
        ? std::nullopt
        : std::optional(std::ranges::min(most->second).second);
}

} // namespace

std::vector<std::string> namesOfRuns(const std::vector<std::string>& folders)
{
    std::vector<std::vector<std::string>> paths;
    for (const auto& folder : folders) {
        const auto path = absolutePath(folder);
        auto& parts = paths.emplace_back();
        for (const auto part : split(path, '/')) {
            if (!part.empty() && part != ".") {
                parts.emplace_back(part);
            }
        }
        if (parts.empty()) {
            parts.emplace_back("/");
        }
    }
    const auto isSharedTail = [&](const auto& parts) {
        return parts.size() > 1 && parts.back() == paths.front().back();
    };
    while (paths.size() > 1 && std::ranges::all_of(paths, isSharedTail)) {
        std::ranges::for_each(paths, [](auto& parts) { parts.pop_back(); });
    }
    std::vector<std::string> names;
    for (std::size_t length = 1, longest = 1; length <= longest; ++length) {
        names.clear();
        for (const auto& parts : paths) {
            longest = std::max(longest, parts.size());
            names.push_back(joined(
                {parts.end() - static_cast<std::ptrdiff_t>(std::min(length, parts.size())), parts.end()},
                "/"));
        }
        if (std::set(names.begin(), names.end()).size() == names.size()) {
            break;
        }
    }
    return names;
}

std::vector<RunLayout> layoutsOfRuns(const std::vector<std::string>& paths)
{
    std::vector<RunLayout> layouts;
    std::set<std::string> seen;
    for (const auto& path : paths) {
        // A checkpoint stands for the run that it is of.
        auto found = findRuns(isFileAt(path) ? folderOf(path) : path);
        if (found.empty()) {
            throw Error(ErrorKind::Other, path, "this folder holds no run of checkpoints");
        }
        for (auto& layout : found) {
            if (seen.insert(absolutePath(layout.folder)).second) {
                layouts.push_back(std::move(layout));
            }
        }
    }
    return layouts;
}

RunSetPtr setOf(std::vector<RunPtr> runs, const std::optional<Goal>& goal)
{
    auto set = std::make_shared<RunSet>(RunSet{std::move(runs)});
    std::vector<std::string> folders;
    for (const auto& run : set->runs) {
        folders.push_back(
            run->layout.folder.empty() ? folderOf(run->layout.checkpoints.front()) : run->layout.folder);
        set->bests.push_back(bestOf(*run, goal));
    }
    set->names = namesOfRuns(folders);
    set->bestRun = bestRunOf(set->bests);
    addSettings(*set);
    return set;
}

} // namespace ckptview
