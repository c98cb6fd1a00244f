#pragma once

#include "core/formats/reader.h"

namespace ckptview {

/// The _METADATA of a tree that Orbax saved.
bool isOrbax(const ByteSource& bytes);
/// Reads the tree in the folder of that file, or of the file "checkpoint", which older releases wrote in its
/// place.
Parsed readOrbax(const Input& input, Checkpoint& checkpoint);

} // namespace ckptview
