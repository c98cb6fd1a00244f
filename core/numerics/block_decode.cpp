#include "core/numerics/block_decode.h"

#include "core/numerics/quant_block.h"

#include <array>

namespace ckptview {
namespace {

// Q4_0, Q4_1, Q5_0, Q5_1:  scale | minimum, in _1 | fifth bits, in Q5 | low nibbles 0-15, high nibbles 16-31
// bytes:                     2           2                 4                        16
template <bool kHasMinimum, bool kHasFifthBit>
void decodeNibbleBlock(
    const QuantBlock<18 + (kHasMinimum ? 2 : 0) + (kHasFifthBit ? 4 : 0)>& block, float* __restrict out)
{
    constexpr std::size_t kNibbles = sizeof(block.bytes) - 16;
    std::array<int, 32> levels{};
    for (std::size_t i = 0; i < 16; ++i) {
        levels[i] = block[kNibbles + i] & 15;
        levels[16 + i] = block[kNibbles + i] >> 4;
    }
    if constexpr (kHasFifthBit) {
        const auto fifthBits = block.wordAt(kNibbles - 4, 4);
        for (std::size_t i = 0; i < 32; ++i) {
            levels[i] |= static_cast<int>((fifthBits >> i) & 1) << 4;
        }
    }
    const float scale = block.halfAt(0);
    const float minimum = kHasMinimum ? block.halfAt(2) : 0;
    for (std::size_t i = 0; i < 32; ++i) {
        out[i] = kHasMinimum ? scale * static_cast<float>(levels[i]) + minimum
                             : scale * static_cast<float>(levels[i] - (kHasFifthBit ? 16 : 8));
    }
}

// Q8_0:  scale | 32 signed bytes
void decodeByteBlock(const QuantBlock<34>& block, float* __restrict out)
{
    const float scale = block.halfAt(0);
    for (std::size_t i = 0; i < 32; ++i) {
        out[i] = scale * block.signedAt(2 + i);
    }
}

/// The K types keep 256 bit fields in rows of 32 bytes, and fill a row's lowest bits first. This is
/// where the fields of one group of 16 values lie.
struct BitPlane {
    std::size_t offset;
    std::size_t shift;

    BitPlane(std::size_t start, std::size_t group, std::size_t bits)
        : offset(start + 32 * (group / 2 * bits / 8) + 16 * (group % 2))
        , shift(group / 2 * bits % 8)
    {
    }
};

// Q2_K:  a scale and a minimum nibble for each group | 2-bit levels | scale | minimum
// bytes:                    16                              64          2        2
void decodeTwoBitBlock(const QuantBlock<84>& block, float* __restrict out)
{
    const float scale = block.halfAt(80);
    const float minimum = block.halfAt(82);
    for (std::size_t group = 0; group < 16; ++group, out += 16) {
        const float step = scale * static_cast<float>(block[group] & 15);
        const float floor = minimum * static_cast<float>(block[group] >> 4);
        const BitPlane low(16, group, 2);
        for (std::size_t i = 0; i < 16; ++i) {
            out[i] = step * static_cast<float>((block[low.offset + i] >> low.shift) & 3) - floor;
        }
    }
}

// Q3_K:  third bits | low two bits | group scales: low nibbles, then top two bits | scale
// bytes:     32            64                          8                 4             2
void decodeThreeBitBlock(const QuantBlock<110>& block, float* __restrict out)
{
    const float scale = block.halfAt(108);
    for (std::size_t group = 0; group < 16; ++group, out += 16) {
        const int nibble = (block[96 + group % 8] >> (4 * (group / 8))) & 15;
        const int top = (block[104 + group % 4] >> (2 * (group / 4))) & 3;
        const float step = scale * static_cast<float>(nibble + 16 * top - 32);
        const BitPlane high(0, group, 1);
        const BitPlane low(32, group, 2);
        for (std::size_t i = 0; i < 16; ++i) {
            const int level =
                ((block[low.offset + i] >> low.shift) & 3) + 4 * ((block[high.offset + i] >> high.shift) & 1);
            out[i] = step * static_cast<float>(level - 4);
        }
    }
}

// Q4_K, Q5_K:  scale | minimum | eight 6-bit scales and minimums | fifth bits, in Q5_K | nibbles
// bytes:         2        2                    12                          32              128
template <bool kHasFifthBit>
void decodeNibbleSuperBlock(const QuantBlock<kHasFifthBit ? 176 : 144>& block, float* __restrict out)
{
    const float scale = block.halfAt(0);
    const float minimum = block.halfAt(2);
    for (std::size_t group = 0; group < 16; ++group, out += 16) {
        // The last four scales and minimums borrow the top two bits of the first four's bytes.
        const auto j = group / 2;
        const int a = j < 4 ? block[4 + j] & 63 : (block[8 + j] & 15) + 16 * (block[j] >> 6);
        const int b = j < 4 ? block[8 + j] & 63 : (block[8 + j] >> 4) + 16 * (block[4 + j] >> 6);
        const float step = scale * static_cast<float>(a);
        const float floor = minimum * static_cast<float>(b);
        const BitPlane high(16, group, 1);
        const BitPlane low(kHasFifthBit ? 48 : 16, group, 4);
        for (std::size_t i = 0; i < 16; ++i) {
            int level = (block[low.offset + i] >> low.shift) & 15;
            if constexpr (kHasFifthBit) {
                level += 16 * ((block[high.offset + i] >> high.shift) & 1);
            }
            out[i] = step * static_cast<float>(level) - floor;
        }
    }
}

// Q6_K:  nibbles, in rows of 64 bytes | top two bits | a signed scale for each group | scale
// bytes:            128                      64                     16                   2
void decodeSixBitBlock(const QuantBlock<210>& block, float* __restrict out)
{
    const float scale = block.halfAt(208);
    for (std::size_t group = 0; group < 16; ++group, out += 16) {
        const float step = scale * block.signedAt(192 + group);
        const auto lowOffset = 64 * (group / 8) + 16 * (group % 4);
        const auto lowShift = 4 * (group / 4 % 2);
        const BitPlane high(128, group, 2);
        for (std::size_t i = 0; i < 16; ++i) {
            const int level =
                ((block[lowOffset + i] >> lowShift) & 15) + 16 * ((block[high.offset + i] >> high.shift) & 3);
            out[i] = step * static_cast<float>(level - 32);
        }
    }
}

} // namespace

void decodeBlocks(DType dtype, std::span<const std::byte> blocks, bool bigEndian, float* out)
{
    const BlockRun run{dtype, blocks, bigEndian, out};
    switch (dtype) {
    case DType::Q4_0: run.decodeWith(decodeNibbleBlock<false, false>); break;
    case DType::Q4_1: run.decodeWith(decodeNibbleBlock<true, false>); break;
    case DType::Q5_0: run.decodeWith(decodeNibbleBlock<false, true>); break;
    case DType::Q5_1: run.decodeWith(decodeNibbleBlock<true, true>); break;
    case DType::Q8_0: run.decodeWith(decodeByteBlock); break;
    case DType::Q2_K: run.decodeWith(decodeTwoBitBlock); break;
    case DType::Q3_K: run.decodeWith(decodeThreeBitBlock); break;
    case DType::Q4_K: run.decodeWith(decodeNibbleSuperBlock<false>); break;
    case DType::Q5_K: run.decodeWith(decodeNibbleSuperBlock<true>); break;
    case DType::Q6_K: run.decodeWith(decodeSixBitBlock); break;
    default: decodeCodedBlocks(run);
    }
}

} // namespace ckptview
