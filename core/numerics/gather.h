#pragma once

#include "core/model/array.h"

namespace ckptview {

/// Reads `count` elements from the row-major position `first` of a strided or sharded array whose
/// elements are whole bytes. They arrive as stored, but for byte order.
void gatherElements(const Array& array, std::uint64_t first, std::uint64_t count, std::byte* out);

} // namespace ckptview
