#include "core/io/inflate.h"

#include "core/io/decompressor.h"
#include "core/io/error.h"
#include "core/io/limits.h"

#include <fmt/format.h>
#include <libdeflate.h>
#include <zlib.h>

namespace ckptview {

SourcePtr inflatedSource(SourcePtr compressed, std::uint64_t sizeBytes)
{
    if (sizeBytes / limits::kInflationRatio > compressed->size()) {
        throw FormatError(
            fmt::format("{} compressed bytes claim to hold {}, past the limit of what deflate can do",
                compressed->size(), sizeBytes));
    }
    return decodedSource(sizeBytes, [compressed = std::move(compressed)] {
        return Decompressor::start(Compression::Deflate, compressed);
    });
}

std::uint32_t crc32Of(std::span<const std::byte> bytes, std::uint32_t soFar)
{
    return bytes.empty() ? soFar : libdeflate_crc32(soFar, bytes.data(), bytes.size());
}

std::uint32_t crc32Joined(std::uint32_t first, std::uint32_t second, std::uint64_t secondBytes)
{
    return first == 0
        ? second
        : static_cast<std::uint32_t>(crc32_combine(first, second, static_cast<z_off_t>(secondBytes)));
}

} // namespace ckptview
