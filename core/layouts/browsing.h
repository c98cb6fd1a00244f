#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ckptview {

/// What a folder holds, as a tree of places shows it. Finding that out reads no values.
struct PlaceEntry {
    enum class Kind : std::uint8_t { Folder, Run, Checkpoint };

    Kind kind = Kind::Folder;
    std::string name;
    std::string path;
    /// Of a run. For a folder, these are known only after countBelow().
    std::uint64_t checkpoints = 0;
    std::uint64_t sizeBytes = 0;
    std::uint64_t runs = 0;
};

/// The runs, checkpoints and other folders directly in a folder; for a run, its checkpoints. Throws
/// Error if it cannot be listed.
std::vector<PlaceEntry> browseFolder(const std::string& path);
/// Fills in a folder's counts, from any depth.
void countBelow(PlaceEntry& folder);
/// Every run and checkpoint at any depth, each named by its path from `path` on.
std::vector<PlaceEntry> everythingUnder(const std::string& path);

} // namespace ckptview
