#pragma once

#include "core/formats/reader.h"

namespace ckptview {

/// A JSON file whose "weight_map" names the file of each tensor.
bool isShardIndex(const ByteSource& bytes);
Parsed readShardIndex(const Input& input, Checkpoint& checkpoint);

} // namespace ckptview
