#pragma once

#include "core/formats/reader.h"

#include <optional>
#include <string_view>

namespace ckptview {

/// A TensorFlow checkpoint's ".index", which points into the ".data-*" files beside it.
bool isTensorFlow(const ByteSource& bytes);
Parsed readTensorFlow(const Input& input, Checkpoint& checkpoint);
/// The same for a SavedModel's variables; `savedModel` is its saved_model.pb.
Parsed readSavedVariables(const Input& input, const ByteSource& savedModel, Checkpoint& checkpoint);

/// "ckpt-5" for "ckpt-5.data-00000-of-00002"; nothing for a name of another kind.
std::optional<std::string_view> prefixOfDataFile(std::string_view name);

} // namespace ckptview
