#pragma once

#include "core/formats/reader.h"

namespace ckptview {

/// Opens a file, a shard index or a folder that holds one checkpoint, by content. Reads the index
/// and no tensor data. Throws an Error that names the file and the cause.
CheckpointPtr openCheckpoint(const std::string& path);
/// The same for bytes that have no place on disk; `name` stands in messages.
CheckpointPtr openCheckpoint(SourcePtr bytes, const std::string& name);

/// Whether some reader recognises the bytes.
bool isCheckpoint(const ByteSource& bytes);
/// For readers of containers: reads `input` in whichever format it is.
Parsed readAny(const Input& input, Checkpoint& checkpoint);
/// As readAny(), with `name` leading the errors and the reports of damage.
Parsed readPart(const Input& input, Checkpoint& checkpoint, const std::string& name);

} // namespace ckptview
