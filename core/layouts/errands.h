#pragma once

#include "core/io/file_system.h"
#include "core/io/host.h"
#include "core/layouts/browsing.h"
#include "core/layouts/run_finder.h"

#include <algorithm>
#include <string>
#include <vector>

namespace ckptview {

// Finding runs lists folder after folder, so a host does it. Each is the function of that name.

constexpr Errand<std::vector<RunLayout>(std::string)> kFindRunsErrand{"findRuns"};
constexpr Errand<RunLayout(std::string)> kFindRunErrand{"findRun"};
constexpr Errand<RunLayout(std::vector<std::string>)> kLayoutAroundErrand{"layoutAround"};
constexpr Errand<PathKind(std::string)> kKindOfPathErrand{"kindOfPath"};
constexpr Errand<bool(std::vector<std::string>)> kAreOfSeveralRunsErrand{"areOfSeveralRuns"};
constexpr Errand<std::vector<PlaceEntry>(std::string)> kBrowseFolderErrand{"browseFolder"};
constexpr Errand<std::vector<PlaceEntry>(std::string)> kEverythingUnderErrand{"everythingUnder"};

constexpr PathKind lastOf(PathKind /*any*/)
{
    return PathKind::Runs;
}

constexpr PlaceEntry::Kind lastOf(PlaceEntry::Kind /*any*/)
{
    return PlaceEntry::Kind::Checkpoint;
}

CKPTVIEW_WIRE(RunLayout, folder, base, checkpoints, logs, settings, folders)
CKPTVIEW_WIRE(PlaceEntry, kind, name, path, checkpoints, sizeBytes, runs)

inline bool isSound(const RunLayout& layout, const WireReader& in)
{
    const auto isThere = [&](const std::string& path) { return in.isOnHost(path); };
    // A list of files has no folder.
    return (layout.folder.empty() ? layout.base.empty() : isThere(layout.folder) && isThere(layout.base))
        && !layout.checkpoints.empty()
        && std::ranges::all_of(
            layout.checkpoints, [&](const std::string& name) { return isThere(joinPath(layout.base, name)); })
        && std::ranges::all_of(layout.logs, isThere) && std::ranges::all_of(layout.settings, isThere)
        && std::ranges::all_of(layout.folders, isThere);
}

inline bool isSound(const PlaceEntry& entry, const WireReader& in)
{
    return in.isOnHost(entry.path);
}

} // namespace ckptview
