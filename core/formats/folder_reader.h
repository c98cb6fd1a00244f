#pragma once

#include "core/formats/reader.h"

namespace ckptview {

/// Reads a folder that holds one checkpoint: shards, one weights file, or a trainer's set of files.
Parsed readFolder(const std::string& folder, Checkpoint& checkpoint);

/// The names of the checkpoints in a folder, files and sub-folders alike, in natural order. Logs
/// are left out; a file that is named like a checkpoint is kept even if it is empty or damaged.
std::vector<std::string> checkpointsIn(const std::string& folder);

/// Whether `path` is a folder of several checkpoints rather than of one.
bool isRunFolder(const std::string& path);

} // namespace ckptview
