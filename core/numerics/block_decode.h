#pragma once

#include "core/model/dtype.h"

#include <cstddef>
#include <span>

namespace ckptview {

/// Dequantises whole blocks of a dtype of kind Block. `out` takes blockSize values for each.
void decodeBlocks(DType dtype, std::span<const std::byte> blocks, bool bigEndian, float* out);

} // namespace ckptview
