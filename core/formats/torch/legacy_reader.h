#pragma once

#include "core/formats/reader.h"

namespace ckptview {

/// The format of torch.save before 1.6.
bool isTorchLegacy(const ByteSource& bytes);
Parsed readTorchLegacy(const Input& input, Checkpoint& checkpoint);

} // namespace ckptview
