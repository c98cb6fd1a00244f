#pragma once

#include "core/layouts/listing.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// The files of one training run.
struct RunLayout {
    /// The run's own folder, under which its logs lie.
    std::string folder;
    /// What `checkpoints` are relative to: that folder, or the one of checkpoints that was asked about.
    std::string base;
    /// "." where the folder is itself the only one.
    std::vector<std::string> checkpoints;
    /// Whole paths. One that ends in a slash is the folder at which the search for logs gave up.
    std::vector<std::string> logs;
    std::vector<std::string> settings;
    /// The folders in which a new checkpoint or log would appear.
    std::vector<std::string> folders;
};

/// Whether the name is one that trainers give the folder of a run's checkpoints.
bool isCheckpointHolder(std::string_view name);

/// The checkpoints of the run whose own folder this is, relative to it; none if it is no run's.
std::vector<std::string> checkpointsOfRunAt(const Listing& folder);

/// The runs at or under `path`, in natural order. Throws Error if it is no folder that can be listed.
std::vector<RunLayout> findRuns(const std::string& path);
/// The one run at `path`. Throws Error if there is none, or several.
RunLayout findRun(const std::string& path);
/// The logs and settings of the run that these files belong to; none if they lie in several folders.
RunLayout layoutAround(const std::vector<std::string>& files);

enum class PathKind : std::uint8_t { Checkpoint, Run, Runs };
/// What opening `path` should show. Anything that is neither kind of run is taken for a checkpoint.
PathKind kindOfPath(const std::string& path);
/// Whether the files are checkpoints of more than one run.
bool areOfSeveralRuns(const std::vector<std::string>& files);

} // namespace ckptview
