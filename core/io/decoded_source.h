#pragma once

#include "core/io/byte_source.h"

#include <functional>

namespace ckptview {

/// Produces a stream that can only be decoded from its start.
class Decoder {
public:
    Decoder() = default;
    Decoder(const Decoder&) = delete;
    Decoder& operator=(const Decoder&) = delete;
    virtual ~Decoder() = default;
    /// Writes the next bytes and returns how many; 0 at the end. `out` holds at least 8.
    virtual std::size_t produce(std::span<std::byte> out) = 0;
};

/// Gives random access to such a stream. It is decoded once, as far as it is read, into memory if
/// small and a temporary file otherwise. Only the streams in recent use keep their copy.
SourcePtr decodedSource(std::uint64_t sizeBytes, std::function<std::unique_ptr<Decoder>()> start);

} // namespace ckptview
