#pragma once

#include "core/formats/reader.h"

namespace ckptview {

bool isSafetensors(const ByteSource& bytes);
Parsed readSafetensors(const Input& input, Checkpoint& checkpoint);

/// The format's name for a dtype, such as "BF16"; "" if it has none.
std::string_view safetensorsName(DType dtype);

} // namespace ckptview
