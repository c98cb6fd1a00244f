#include "core/layouts/browsing.h"

#include "core/formats/tensorflow/bundle_reader.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/errands.h"
#include "core/layouts/folder_layout.h"
#include "core/layouts/part_names.h"
#include "core/layouts/run_finder.h"
#include "core/model/value.h"
#include "core/remote/locations.h"

#include <algorithm>
#include <set>
#include <string_view>

namespace ckptview {

namespace {

constexpr int kUsualLevels = 3;

std::uint64_t bytesAt(const Listing& folder, std::string_view name, int levels = kUsualLevels)
{
    const auto* inner = folder.folder(name == "." ? "" : name);
    if (inner == nullptr) {
        const auto* entry = folder.find(name);
        if (entry == nullptr || !entry->isFile()) {
            return 0;
        }
        auto total = entry->version.sizeBytes;
        // TensorFlow's data files stand before their index.
        const auto* first = folder.folder(beforeLast(name, '/'))->entries().data();
        const auto prefix =
            levels == kUsualLevels && name.ends_with(".index") ? beforeLast(entry->name, '.') : "";
        for (; !prefix.empty() && entry != first && prefixOfDataFile(entry[-1].name) == prefix; --entry) {
            total += entry[-1].version.sizeBytes;
        }
        return total;
    }
    const bool goesDeeper =
        levels == kUsualLevels && std::ranges::any_of(inner->entries(), isOrbaxMark, &Entry::name);
    std::uint64_t total = 0;
    for (std::size_t i = 0; levels > 0 && i < inner->entries().size(); ++i) {
        total += bytesAt(*inner, inner->entries()[i].name, goesDeeper ? kLevelsOfOrbax : levels - 1);
    }
    return total;
}

PlaceEntry checkpointEntry(const Listing& folder, const std::string& name)
{
    return {PlaceEntry::Kind::Checkpoint, fileNameOf(name), joinPath(folder.location().path, name), 1,
        bytesAt(folder, name)};
}

PlaceEntry runEntry(const Listing& folder, const std::vector<std::string>& checkpoints)
{
    PlaceEntry run{
        PlaceEntry::Kind::Run, folder.location().name(), folder.location().path, checkpoints.size(), 0, 1};
    for (const auto& name : checkpoints) {
        run.sizeBytes += bytesAt(folder, name);
    }
    return run;
}

/// One file among others is just that; in a folder of checkpoints it is a run that has only begun.
bool makesARun(const std::vector<std::string>& checkpoints)
{
    return checkpoints.size() > 1
        || (checkpoints.size() == 1 && checkpoints.front().find('/') != std::string::npos);
}

} // namespace

std::vector<PlaceEntry> browseFolder(const std::string& path)
{
    if (const auto* host = hostAt(path)) {
        return host->ask(kBrowseFolderErrand, path);
    }
    const Listing folder(locationOf(path));
    if (!folder.fault().empty()) {
        throw Error(folder.fault());
    }
    std::vector<PlaceEntry> checkpoints;
    std::set<std::string> taken;
    for (const auto& name : checkpointsOfRunAt(folder)) {
        checkpoints.push_back(checkpointEntry(folder, name));
        taken.insert(name.substr(0, name.find('/')));
    }
    std::vector<PlaceEntry> entries;
    for (const auto& entry : folder.entries()) {
        throwIfCancelled();
        if (!entry.isFolder() || entry.name.starts_with('.') || taken.contains(entry.name)) {
            continue;
        }
        const auto& inner = *folder.folder(entry.name);
        if (const auto steps = checkpointsOfRunAt(inner); makesARun(steps)) {
            entries.push_back(runEntry(inner, steps));
        } else if (const auto layout = layoutOf(inner); layout && layout->kind != "file") {
            entries.push_back(checkpointEntry(folder, entry.name));
        } else {
            entries.push_back({PlaceEntry::Kind::Folder, entry.name, inner.location().path});
        }
    }
    entries.insert(entries.end(), checkpoints.begin(), checkpoints.end());
    return entries;
}

std::vector<PlaceEntry> everythingUnder(const std::string& path)
{
    if (const auto* host = hostAt(path)) {
        return host->ask(kEverythingUnderErrand, path);
    }
    std::vector<PlaceEntry> entries;
    const auto start = folderOf(path).size() + (folderOf(path) == "/" ? 0 : 1);
    for (const auto& run : findRuns(path)) {
        const Listing folder(locationOf(run.base));
        if (makesARun(run.checkpoints)) {
            entries.push_back(runEntry(folder, run.checkpoints));
        }
        for (const auto& name : run.checkpoints) {
            entries.push_back(checkpointEntry(folder, name));
            entries.back().path = name == "." ? run.base : entries.back().path;
        }
    }
    for (auto& entry : entries) {
        entry.name = entry.path.substr(std::min(start, entry.path.size()));
    }
    return entries;
}

void countBelow(PlaceEntry& folder)
{
    try {
        for (const auto& entry : everythingUnder(folder.path)) {
            folder.runs += entry.runs;
            if (entry.kind == PlaceEntry::Kind::Checkpoint) {
                ++folder.checkpoints;
                folder.sizeBytes += entry.sizeBytes;
            }
        }
    } catch (const Error&) {
        // Ignored: opening it says why it cannot be listed.
    }
}

} // namespace ckptview
