#include "core/io/compression.h"

#include "core/io/cancel.h"
#include "core/io/decompressor.h"
#include "core/io/error.h"
#include "core/io/file_source.h"
#include "core/io/limits.h"
#include "core/io/streamed_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace ckptview {
namespace {

struct CompressionRow {
    std::string_view name;
    std::string_view magic;
};

/// In the order of the enum.
constexpr auto kCompressionRows = std::to_array<CompressionRow>({
    {"deflate"},
    {"zlib"},
    {"gzip", "\x1f\x8b\x08"},
    {"zstd", "\x28\xb5\x2f\xfd"},
    {"xz", "\xfd\x37zXZ"},
    {"lzma", {"\x5d\0\0", 3}},
    {"bzip2", "BZh"},
    {"lz4", "\x04\x22\x4d\x18"},
});

constexpr std::size_t kUnpackStepBytes = 256 << 10;

/// Its header is only two bytes, one of them "x", so a little must also inflate.
bool isZlibStream(const ByteSource& bytes, std::string_view head)
{
    if (head.size() < 2 || head[0] != 'x' || std::string_view("\x01\x5e\x9c\xda").find(head[1]) > 3) {
        return false;
    }
    try {
        std::array<std::byte, 8> start{};
        return Decompressor::start(Compression::Zlib, memorySource(bytes.head(1024)))->produce(start) > 0;
    } catch (const FormatError&) {
        return false;
    }
}

bool isAllZeros(std::span<const std::byte> bytes)
{
    return bytes.empty()
        || (bytes[0] == std::byte{} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

/// The other compressions pack a run of equal bytes far tighter than deflate, so they are held to its ratio.
void requireNoBomb(std::uint64_t sizeBytes, std::uint64_t compressedBytes)
{
    limits::require(sizeBytes, limits::kInflatedBytes, "the inflated size in bytes");
    if (sizeBytes > limits::kFreelyInflatedBytes && sizeBytes / limits::kInflationRatio > compressedBytes) {
        throw FormatError(
            fmt::format("it unpacks to more than {} GiB and {} times its own size, which is past "
                        "the limit; if you trust it, unpack it first",
                limits::kFreelyInflatedBytes >> 30, limits::kInflationRatio));
    }
}

} // namespace

std::string_view nameOf(Compression compression)
{
    return kCompressionRows.at(static_cast<std::size_t>(compression)).name;
}

std::optional<Compression> compressionOf(const ByteSource& bytes)
{
    const auto head = bytes.head(16);
    if (isSkippableFrame(head)) {
        return Compression::Zstd; // As pzstd begins.
    }
    for (std::size_t i = 0; i < kCompressionRows.size(); ++i) {
        if (const auto magic = kCompressionRows.at(i).magic; !magic.empty() && head.starts_with(magic)) {
            return static_cast<Compression>(i);
        }
    }
    return isZlibStream(bytes, head) ? std::optional(Compression::Zlib) : std::nullopt;
}

SourcePtr decompressedSource(Compression compression, SourcePtr compressed, std::uint64_t sizeBytes)
{
    return streamedSource(sizeBytes, [compression, compressed = std::move(compressed)] {
        return Decompressor::start(compression, compressed);
    });
}

std::string decompress(Compression compression, SourcePtr compressed, std::uint64_t mostBytes)
{
    const auto decompressor = Decompressor::start(compression, std::move(compressed));
    std::string text;
    for (std::size_t produced = 1; produced > 0;) {
        const auto filled = text.size();
        text.resize(filled + std::clamp<std::size_t>(filled, 1024, kUnpackStepBytes));
        produced = decompressor->produce(std::as_writable_bytes(std::span(text)).subspan(filled));
        text.resize(filled + produced);
        limits::require(text.size(), mostBytes, "the inflated size in bytes");
    }
    if (!decompressor->isFinished()) {
        throw TruncatedError(fmt::format("the {} stream is truncated", nameOf(compression)));
    }
    return text;
}

Unpacked unpack(Compression compression, const SourcePtr& compressed)
{
    Unpacked result;
    const auto decompressor = Decompressor::start(compression, compressed);
    auto file = Descriptor::scratch();
    std::vector<std::byte> step(kUnpackStepBytes);
    for (std::uint64_t size = 0;;) {
        throwIfCancelled();
        std::span<std::byte> produced;
        try {
            produced = std::span(step).first(decompressor->produce(step));
        } catch (const FormatError& error) {
            if (size == 0) {
                throw;
            }
            result.fault = error.what();
        }
        if (produced.empty()) {
            break;
        }
        // Zeros become a hole, which takes no room on the disk.
        const auto skipped = isAllZeros(produced) ? produced.size() - 1 : 0;
        file.writeAt(size + skipped, produced.subspan(skipped));
        size += produced.size();
        requireNoBomb(size, compressed->size());
    }
    result.endsEarly = !decompressor->isFinished() && result.fault.empty();
    const auto end = decompressor->consumedBytes();
    const auto rest = compressed->size() - end;
    if (decompressor->isFinished()
        && (rest > 64 << 10 || compressed->readString(end, rest) != std::string(rest, '\0'))) {
        result.trailingBytes = rest;
    }
    result.bytes = std::make_shared<FileSource>(std::move(file));
    return result;
}

} // namespace ckptview
