#pragma once

#include "core/formats/reader.h"

namespace ckptview {

bool isGguf(const ByteSource& bytes);
/// Any one file of a split model stands for all of them.
Parsed readGguf(const Input& input, Checkpoint& checkpoint);

} // namespace ckptview
