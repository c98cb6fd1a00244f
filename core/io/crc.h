#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ckptview {

/// Crc32 is zip's; Castagnoli is CRC-32C, as TensorFlow and TensorStore use it.
enum class CrcKind : std::uint8_t { Crc32, Castagnoli };

std::uint32_t crcOf(CrcKind kind, std::span<const std::byte> bytes, std::uint32_t soFar = 0);
/// The CRC of two pieces end to end.
std::uint32_t crcJoined(CrcKind kind, std::uint32_t first, std::uint32_t second, std::uint64_t secondBytes);

} // namespace ckptview
