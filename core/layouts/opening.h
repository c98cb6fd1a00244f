#pragma once

#include "core/model/checkpoint.h"

#include <string>

namespace ckptview {

/// Opens a file, a shard index or a folder that holds one checkpoint, by content. Reads the index
/// and no tensor data. Throws an Error that names the file and the cause.
CheckpointPtr openCheckpoint(const Location& location);
/// The same for what a user's text names.
CheckpointPtr openCheckpoint(const std::string& path);

} // namespace ckptview
