#pragma once

#include "core/formats/reader.h"

#include <functional>

namespace ckptview {

/// Lets `read` fill a checkpoint, and lists its tensors. Every error then names `name`.
CheckpointPtr openWith(const std::string& name, const std::function<Parsed(Checkpoint&)>& read);
/// Opens bytes that lie nowhere. core/layouts opens files and folders.
CheckpointPtr openCheckpoint(SourcePtr bytes, const std::string& name);

/// Whether some reader recognises the bytes.
bool isCheckpoint(const ByteSource& bytes);
/// For readers of containers: reads `input` in whichever format it is.
Parsed readAny(const Input& input, Checkpoint& checkpoint);
/// As readAny(), with `name` leading the errors and the reports of damage.
Parsed readPart(const Input& input, Checkpoint& checkpoint, const std::string& name);

/// Adds one file's imports to those of the checkpoint.
void poolImports(const std::vector<Import>& imports, Checkpoint& checkpoint);

} // namespace ckptview
