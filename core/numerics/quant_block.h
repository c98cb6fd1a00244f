#pragma once

#include "core/model/dtype.h"
#include "core/model/small_float.h"

#include <array>
#include <cassert>
#include <cstdint>
#include <cstring>
#include <span>

namespace ckptview {

/// One block. Its decoder takes `out` as __restrict, which lets the loops vectorise.
template <std::size_t kSizeBytes>
struct QuantBlock {
    std::array<std::uint8_t, kSizeBytes> bytes;
    bool bigEndian;

    int operator[](std::size_t offset) const { return bytes[offset]; }
    float signedAt(std::size_t offset) const { return static_cast<std::int8_t>(bytes[offset]); }
    std::uint32_t wordAt(std::size_t offset, std::size_t length) const
    {
        std::uint32_t word = 0;
        for (std::size_t i = 0; i < length; ++i) {
            word = word << 8 | bytes[offset + (bigEndian ? i : length - 1 - i)];
        }
        return word;
    }
    float halfAt(std::size_t offset) const { return decodeSmallFloat(DType::Float16, wordAt(offset, 2)); }
};

/// Whole blocks of one type, and where their values go.
struct BlockRun {
    DType dtype;
    std::span<const std::byte> blocks;
    bool bigEndian;
    float* out;

    template <std::size_t kSizeBytes>
    void decodeWith(void (*decode)(const QuantBlock<kSizeBytes>&, float*)) const
    {
        const auto& info = infoOf(dtype);
        assert(info.blockBits == 8 * kSizeBytes && blocks.size() % kSizeBytes == 0);
        QuantBlock<kSizeBytes> block{{}, bigEndian};
        for (std::size_t i = 0; i < blocks.size() / kSizeBytes; ++i) {
            std::memcpy(block.bytes.data(), blocks.data() + i * kSizeBytes, kSizeBytes);
            decode(block, out + i * info.blockSize);
        }
    }
};

/// The types whose fields are looked up and not scaled as they stand: IQ, TQ and the 4-bit floats.
void decodeCodedBlocks(const BlockRun& run);

} // namespace ckptview
