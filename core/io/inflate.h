#pragma once

#include "core/io/byte_source.h"

namespace ckptview {

/// A raw deflate stream, as in a zip entry.
SourcePtr inflatedSource(SourcePtr compressed, std::uint64_t sizeBytes);

std::uint32_t crc32Of(std::span<const std::byte> bytes, std::uint32_t soFar = 0);
/// The CRC-32 of two pieces end to end.
std::uint32_t crc32Joined(std::uint32_t first, std::uint32_t second, std::uint64_t secondBytes);

} // namespace ckptview
