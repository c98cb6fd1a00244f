#include "core/layouts/run_finder.h"

#include "core/conventions/words.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/errands.h"
#include "core/layouts/folder_layout.h"
#include "core/layouts/members.h"
#include "core/layouts/part_names.h"
#include "core/logs/file_names.h"
#include "core/logs/settings_file.h"
#include "core/remote/locations.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>
#include <utility>

namespace ckptview {

namespace {

constexpr int kDeepestRun = 12;
constexpr int kDeepestLog = 4;
/// A run's folder may hold a dataset, or be someone's home.
constexpr std::size_t kMostFoldersSearchedForLogs = 200;

bool isStepName(std::string_view name)
{
    const auto words = wordsIn(name);
    return words.empty()
        || hasWord(name,
            {"checkpoint", "ckpt", "step", "steps", "epoch", "iter", "iteration", "last", "best", "final",
                "latest"});
}

bool isNamedBySetting(std::string_view name)
{
    return hasWord(name, {"lr", "seed", "version", "run", "trial", "fold", "bs", "wd", "exp", "experiment"});
}

bool holdsOwnLog(const Listing& folder)
{
    return std::ranges::any_of(folder.entries(), [](const Entry& entry) {
        const auto* kind = logKindOf(entry.name);
        return (kind != nullptr && kind->expectation == Expectation::Log
                   && entry.name != "trainer_state.json")
            || (isSettingsName(entry.name) && !sideFileRole(entry.name));
    });
}

/// The checkpoints directly in a folder that are steps of one run, as against runs of their own.
std::vector<std::string> stepsIn(const Listing& folder)
{
    auto members = checkpointsIn(folder);
    std::erase_if(members, [&](const std::string& name) {
        const auto* inner = folder.folder(name);
        if (inner == nullptr) {
            return false;
        }
        const auto layout = layoutOf(*inner);
        // A folder of one file is a step only by its name; one that is no checkpoint is a half-saved step.
        if (!layout || layout->kind == "file") {
            return isCheckpointHolder(name) || isNamedBySetting(name)
                || (!isStepName(name) && holdsOwnLog(*inner))
                || (!layout && !checkpointsOfRunAt(*inner).empty());
        }
        return !isStepName(name)
            && (isNamedBySetting(name) || holdsOwnLog(*inner) || !checkpointsIn(*inner).empty());
    });
    return members;
}

bool isWorthEntering(const Entry& entry)
{
    return entry.isFolder() && !entry.name.starts_with('.')
        && !isOneOf(entry.name, {"__pycache__", "node_modules", "site-packages", "wandb"});
}

std::string parentFolderOf(const std::string& path)
{
    return isOneOf(fileNameOf(path), {".", ".."}) ? folderOf(absolutePath(path)) : folderOf(path);
}

void addLogsUnder(const Listing& own, RunLayout& run)
{
    std::set<std::string> members;
    for (const auto& name : run.checkpoints) {
        members.insert(joinPath(run.base, name));
    }
    std::deque<std::pair<const Listing*, int>> queue{{&own, 0}};
    for (std::size_t searched = 0; !queue.empty() && searched < kMostFoldersSearchedForLogs;
        queue.pop_front(), ++searched) {
        const auto [folder, depth] = queue.front();
        // Another run's logs are its own.
        if (depth > 0 && !isCheckpointHolder(folder->location().name()) && folder->location().path != run.base
            && !checkpointsOfRunAt(*folder).empty()
            && !std::ranges::any_of(members, [&, &path = folder->location().path](const std::string& each) {
                   return each.starts_with(path + "/");
               })) {
            continue;
        }
        run.folders.push_back(folder->location().path);
        for (const auto& entry : folder->entries()) {
            auto path = joinPath(folder->location().path, entry.name);
            if (entry.isFile() && isLogName(entry.name)) {
                run.logs.push_back(std::move(path));
            } else if (entry.isFile() && depth <= 1 && isSettingsName(entry.name)) {
                run.settings.push_back(std::move(path));
            } else if ((isWorthEntering(entry) || entry.name == ".hydra") && !entry.isLink
                && depth < kDeepestLog && !members.contains(path)) {
                queue.emplace_back(folder->folder(entry.name), depth + 1);
            }
        }
    }
    if (!queue.empty()) {
        run.logs.push_back(queue.front().first->location().path + "/");
    }
}

class RunSearch {
public:
    struct Found {
        const Listing* own;
        std::vector<std::string> checkpoints;
    };

    std::vector<Found> under(const Listing& folder, int depth)
    {
        throwIfCancelled();
        auto checkpoints = checkpointsOfRunAt(folder);
        std::set<std::string_view> taken;
        for (const auto& name : checkpoints) {
            taken.insert(split(name, '/').front());
        }
        const auto own = layoutOf(folder);
        const bool isOneCheckpoint = own && own->kind != "file";
        std::vector<Found> inner;
        for (const auto& entry : folder.entries()) {
            if (isWorthEntering(entry) && !taken.contains(entry.name) && !isOneCheckpoint
                && depth < kDeepestRun
                && m_entered.emplace(entry.version.device, entry.version.inode).second) {
                std::ranges::move(under(*folder.folder(entry.name), depth + 1), std::back_inserter(inner));
            }
        }
        if (checkpoints.empty() && isOneCheckpoint) {
            return {{&folder, {"."}}};
        }
        // The logs lie here and the checkpoints further down, in a folder of any name.
        if (checkpoints.empty() && inner.size() == 1 && holdsOwnLog(folder)) {
            const auto below =
                inner.front().own->location().path.substr(joinPath(folder.location().path, "x").size() - 1);
            for (const auto& name : inner.front().checkpoints) {
                checkpoints.push_back(name == "." ? below : childPath(below, name));
            }
            inner.clear();
        }
        // One stray file above several runs, such as their initial weights, is no run.
        if (checkpoints.size() > 1 || (checkpoints.size() == 1 && inner.empty())) {
            inner.insert(inner.begin(), {&folder, std::move(checkpoints)});
        }
        return inner;
    }

private:
    /// Links can make a ring.
    std::set<std::pair<std::uint64_t, std::uint64_t>> m_entered;
};

RunLayout completeRun(const Listing& folder, std::vector<std::string> checkpoints, bool isTop)
{
    RunLayout run{folder.location().path, folder.location().path, std::move(checkpoints)};
    if (isTop && isCheckpointHolder(fileNameOf(absolutePath(run.base)))) {
        run.folder = parentFolderOf(run.base);
        addLogsUnder(Listing(locationOf(run.folder)), run);
    } else {
        addLogsUnder(folder, run);
    }
    return run;
}

Listing listingToSearch(const std::string& path)
{
    Listing top(locationOf(path.substr(0, std::max<std::size_t>(path.find_last_not_of('/') + 1, 1))));
    if (const auto entry = top.location().stat(); !entry || !entry->isFolder()) {
        throw Error(entry ? ErrorKind::Other : ErrorKind::Missing, path,
            entry ? "this is no folder" : "no such file or folder");
    }
    if (!top.fault().empty()) {
        throw Error(top.fault());
    }
    return top;
}

} // namespace

bool isCheckpointHolder(std::string_view name)
{
    return isOneOf(lowered(name),
        {"checkpoints", "checkpoint", "ckpts", "ckpt", "weights", "snapshots", "saved_models", "saves",
            "model_checkpoints"});
}

std::vector<std::string> checkpointsOfRunAt(const Listing& folder)
{
    auto checkpoints = stepsIn(folder);
    // Beside a folder of checkpoints there may be a final one, but not a second series.
    if (std::ranges::any_of(checkpoints,
            [](const std::string& name) { return contains(withoutNumbers(stemOf(name)), "#"); })) {
        return checkpoints;
    }
    for (const auto& entry : folder.entries()) {
        if (entry.isFolder() && isCheckpointHolder(entry.name)
            && std::ranges::find(checkpoints, entry.name) == checkpoints.end()) {
            for (const auto& name : stepsIn(*folder.folder(entry.name))) {
                checkpoints.push_back(childPath(entry.name, name));
            }
        }
    }
    return checkpoints;
}

std::vector<RunLayout> findRuns(const std::string& path)
{
    if (const auto* host = hostAt(path)) {
        return host->ask(kFindRunsErrand, path);
    }
    const auto top = listingToSearch(path);
    std::vector<RunLayout> runs;
    for (auto& [own, checkpoints] : RunSearch().under(top, 0)) {
        runs.push_back(completeRun(*own, std::move(checkpoints), own == &top));
    }
    return runs;
}

RunLayout findRun(const std::string& path)
{
    if (const auto* host = hostAt(path)) {
        return host->ask(kFindRunErrand, path);
    }
    const auto top = listingToSearch(path);
    if (auto checkpoints = checkpointsOfRunAt(top); checkpoints.size() > 1) {
        return completeRun(top, std::move(checkpoints), true);
    }
    auto found = RunSearch().under(top, 0);
    if (found.size() > 1) {
        throw Error(ErrorKind::Other, path, fmt::format("this folder holds {}", counted(found.size(), "run")),
            Remedy::OpenAsRuns);
    }
    if (found.empty()) {
        throw Error(ErrorKind::Other, path, "this folder holds no run of checkpoints");
    }
    return completeRun(*found.front().own, std::move(found.front().checkpoints), found.front().own == &top);
}

RunLayout layoutAround(const std::vector<std::string>& files)
{
    if (const auto* host = hostAt(files)) {
        return host->ask(kLayoutAroundErrand, files);
    }
    const auto folder = folderOf(files.front());
    if (std::ranges::any_of(files, [&](const std::string& file) { return folderOf(file) != folder; })) {
        return {.checkpoints = files};
    }
    const Listing listing(locationOf(folder));
    auto run = completeRun(listing, checkpointsIn(listing), true);
    return {.checkpoints = files, .logs = std::move(run.logs), .settings = std::move(run.settings)};
}

PathKind kindOfPath(const std::string& path)
{
    if (const auto* host = hostAt(path)) {
        return host->ask(kKindOfPathErrand, path);
    }
    if (!isFolderAt(path)) {
        return PathKind::Checkpoint;
    }
    const Listing top(locationOf(path));
    if (checkpointsOfRunAt(top).size() > 1) {
        return PathKind::Run;
    }
    const auto found = RunSearch().under(top, 0);
    if (found.size() != 1) {
        return found.empty() ? PathKind::Checkpoint : PathKind::Runs;
    }
    return found.front().checkpoints.size() > 1 || (!layoutOf(top) && holdsOwnLog(*found.front().own))
        ? PathKind::Run
        : PathKind::Checkpoint;
}

bool areOfSeveralRuns(const std::vector<std::string>& files)
{
    if (const auto* host = hostAt(files)) {
        return host->ask(kAreOfSeveralRunsErrand, files);
    }
    std::set<std::string> folders;
    for (const auto& file : files) {
        auto folder = folderOf(absolutePath(file));
        // "checkpoint-500/model.safetensors" is a step of the run above.
        const auto name = fileNameOf(folder);
        if (isCheckpointHolder(name) || (isStepName(name) && !isNamedBySetting(name))) {
            folder = folderOf(folder);
        }
        folders.insert(isCheckpointHolder(fileNameOf(folder)) ? folderOf(folder) : folder);
    }
    // Files that were gathered from here and there are one run unless their folders say otherwise.
    return std::ranges::count_if(folders, [&](const std::string& path) {
        // A run may keep some of its checkpoints in a folder of its own.
        if (folders.contains(folderOf(path)) && folderOf(path) != path) {
            return false;
        }
        const Listing folder(locationOf(path));
        return holdsOwnLog(folder) || isNamedBySetting(fileNameOf(path))
            || checkpointsOfRunAt(folder).size() > 1;
    }) > 1;
}

} // namespace ckptview
