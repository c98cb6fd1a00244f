#pragma once

#include <cstdint>
#include <string_view>

namespace ckptview {

/// CRC-32C, rotated and offset as TensorFlow stores it.
std::uint32_t maskedCrc32c(std::string_view bytes);

} // namespace ckptview
