#pragma once

#include "core/formats/reader.h"

namespace ckptview {

/// A JSON file whose "weight_map" names the file of each tensor.
bool isShardIndex(const ByteSource& bytes);
Parsed readShardIndex(const Input& input, Checkpoint& checkpoint);

/// "model.safetensors.index.json", or a variant's "model.safetensors.index.fp16.json".
bool isIndexName(std::string_view name);
/// None if the bytes are no index.
std::vector<std::string> shardsNamedBy(const ByteSource& index);

} // namespace ckptview
