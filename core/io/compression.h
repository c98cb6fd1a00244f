#pragma once

#include "core/io/decoded_source.h"

#include <optional>
#include <string_view>

namespace ckptview {

enum class Compression : std::uint8_t {
    /// Without a header or a checksum, as in a zip entry.
    Deflate,
    Zlib,
    Gzip,
    Zstd,
    Xz,
    Lzma,
    Bzip2,
    Lz4,
};

std::string_view nameOf(Compression compression);
/// The compression that the first bytes announce.
std::optional<Compression> compressionOf(const ByteSource& bytes);

/// A chunk whose size an index gives. Nothing is read until the source is; see streamedSource() for the
/// cost. Reading throws FormatError if the stream is damaged, or holds more or less than `sizeBytes`.
SourcePtr decompressedSource(Compression compression, SourcePtr compressed, std::uint64_t sizeBytes);

/// A small stream, whole. Throws FormatError if it is damaged or cut, or holds more than `mostBytes`.
std::string decompress(Compression compression, SourcePtr compressed, std::uint64_t mostBytes);

struct Unpacked {
    SourcePtr bytes;
    bool endsEarly = false;
    /// Why unpacking stopped, where the stream is damaged.
    std::string fault;
    /// What follows the stream, unless that is padding.
    std::uint64_t trailingBytes = 0;
};

/// Unpacks a file of unknown size to a temporary one. Keeps what survives damage.
Unpacked unpack(Compression compression, const SourcePtr& compressed);

} // namespace ckptview
