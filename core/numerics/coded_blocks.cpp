#include "core/numerics/gguf_codebooks.h"
#include "core/numerics/quant_block.h"

#include <array>
#include <bit>
#include <cstdint>

namespace ckptview {

namespace {

/// For each byte of sign bits, the factors of its eight values.
constexpr auto kSignFactors = [] {
    std::array<std::array<float, 8>, 256> factors{};
    for (std::size_t bits = 0; bits < 256; ++bits) {
        for (std::size_t i = 0; i < 8; ++i) {
            factors[bits][i] = (bits >> i) % 2 == 0 ? 1.0F : -1.0F;
        }
    }
    return factors;
}();

/// E2M1 times two, so that every E8M0 scale, halved, is finite.
constexpr std::array<float, 16> kDoubledFp4 = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/// Seven signs are stored; the eighth makes the number of negative values even.
unsigned withParity(std::uint32_t bits)
{
    return (bits & 127) | (static_cast<unsigned>(std::popcount(bits & 127)) % 2) << 7;
}

template <std::size_t kWidth>
void putSigned(const std::array<std::int8_t, kWidth>& row, unsigned signs, float step, float* __restrict out)
{
    const auto& factors = kSignFactors[signs];
    for (std::size_t i = 0; i < kWidth; ++i) {
        out[i] = step * static_cast<float>(row[i]) * factors[i];
    }
}

void putShifted(std::size_t row, bool isShiftedDown, float step, float* __restrict out)
{
    const float shift = isShiftedDown ? -0.125F : 0.125F;
    for (std::size_t i = 0; i < 8; ++i) {
        out[i] = step * (static_cast<float>(kIq1Grid.rows[row][i]) + shift);
    }
}

/// The low nibbles of `kBytes` bytes, then their high ones.
template <std::size_t kBytes>
void putNibbles(
    const std::uint8_t* codes, const std::array<float, 16>& levels, float step, float* __restrict out)
{
    for (std::size_t i = 0; i < kBytes; ++i) {
        out[i] = step * levels[codes[i] & 15];
        out[kBytes + i] = step * levels[codes[i] >> 4];
    }
}

/// A group's own scale is an odd multiple of the block's.
float oddTimes(float scale, unsigned field)
{
    return scale * static_cast<float>(2 * field + 1);
}

template <std::size_t kSizeBytes>
unsigned nibbleAt(const QuantBlock<kSizeBytes>& block, std::size_t start, std::size_t index)
{
    return (block.bytes[start + index / 2] >> (4 * (index % 2))) & 15;
}

// Most types code eight values at a time: a "run". Four runs are a group.

// IQ2_XXS:  scale | for each group: a row for each run, then a word of 4 x 7 signs and the group's scale
// bytes:      2                        4                          4
void decodeIq2Xxs(const QuantBlock<66>& block, float* __restrict out)
{
    const float scale = block.halfAt(0) / 8;
    for (std::size_t group = 0; group < 8; ++group) {
        const auto rows = block.wordAt(2 + 8 * group, 4);
        const auto word = block.wordAt(6 + 8 * group, 4);
        for (std::size_t run = 0; run < 4; ++run, out += 8) {
            putSigned(kIq2XxsGrid.rows[(rows >> (8 * run)) & 255], withParity(word >> (7 * run)),
                oddTimes(scale, word >> 28), out);
        }
    }
}

// IQ2_XS:  scale | for each run: 9 bits of row, 7 signs | a scale nibble for each two runs
// bytes:     2                      64                                  8
void decodeIq2Xs(const QuantBlock<74>& block, float* __restrict out)
{
    const float scale = block.halfAt(0) / 8;
    for (std::size_t run = 0; run < 32; ++run, out += 8) {
        const auto word = block.wordAt(2 + 2 * run, 2);
        putSigned(kIq2XsGrid.rows[word & 511], withParity(word >> 9),
            oddTimes(scale, nibbleAt(block, 66, run / 2)), out);
    }
}

// IQ2_S:  scale | rows' low bytes | signs | rows' top two bits | a scale nibble for each two runs
// bytes:    2          32            32             8                         8
void decodeIq2S(const QuantBlock<82>& block, float* __restrict out)
{
    const float scale = block.halfAt(0) / 8;
    for (std::size_t run = 0; run < 32; ++run, out += 8) {
        const auto row = block[2 + run] + 256 * ((block[66 + run / 4] >> (2 * (run % 4))) & 3);
        putSigned(
            kIq2SGrid.rows[row], block.bytes[34 + run], oddTimes(scale, nibbleAt(block, 74, run / 2)), out);
    }
}

// IQ3_XXS:  scale | two rows for each run | for each group, a word of 4 x 7 signs and its scale
// bytes:      2              64                                 32
void decodeIq3Xxs(const QuantBlock<98>& block, float* __restrict out)
{
    const float scale = block.halfAt(0) / 4;
    for (std::size_t run = 0; run < 32; ++run, out += 8) {
        const auto word = block.wordAt(66 + 4 * (run / 4), 4);
        const auto signs = withParity(word >> (7 * (run % 4)));
        const float step = oddTimes(scale, word >> 28);
        putSigned(kIq3XxsGrid.rows[block[2 + 2 * run]], signs, step, out);
        putSigned(kIq3XxsGrid.rows[block[3 + 2 * run]], signs >> 4, step, out + 4);
    }
}

// IQ3_S:  scale | two rows for each run | rows' ninth bits | signs | a scale nibble for each group
// bytes:    2              64                    8            32                 4
void decodeIq3S(const QuantBlock<110>& block, float* __restrict out)
{
    const float scale = block.halfAt(0);
    for (std::size_t half = 0; half < 64; ++half, out += 4) {
        const auto row = block[2 + half] + 256 * ((block[66 + half / 8] >> (half % 8)) & 1);
        putSigned(kIq3SGrid.rows[row], nibbleAt(block, 74, half),
            oddTimes(scale, nibbleAt(block, 106, half / 8)), out);
    }
}

// IQ1_S:  scale | rows' low bytes | for each group: 4 x 3 top bits, 3 bits of scale, the shift's sign
// bytes:    2           32                                16
void decodeIq1S(const QuantBlock<50>& block, float* __restrict out)
{
    const float scale = block.halfAt(0);
    for (std::size_t run = 0; run < 32; ++run, out += 8) {
        const auto word = block.wordAt(34 + 2 * (run / 4), 2);
        putShifted(block[2 + run] + 256 * ((word >> (3 * (run % 4))) & 7), word >> 15 != 0,
            oddTimes(scale, (word >> 12) & 7), out);
    }
}

// IQ1_M:  rows' low bytes | for each run: 3 top bits, the shift's sign | four words: 4 x 3 bits of scale,
// bytes:        32                             16                        and a nibble of the block's scale
void decodeIq1M(const QuantBlock<56>& block, float* __restrict out)
{
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < 4; ++i) {
        bits |= block.wordAt(48 + 2 * i, 2) >> 12 << (4 * i);
    }
    const float scale = decodeSmallFloat(DType::Float16, bits);
    for (std::size_t run = 0; run < 32; ++run, out += 8) {
        const auto nibble = nibbleAt(block, 32, run);
        const auto field = (block.wordAt(48 + 2 * (run / 8), 2) >> (3 * (run / 2 % 4))) & 7;
        putShifted(block[run] + 256 * (nibble & 7), nibble >= 8, oddTimes(scale, field), out);
    }
}

// IQ4_NL:  scale | 32 nibbles
void decodeIq4Nl(const QuantBlock<18>& block, float* __restrict out)
{
    putNibbles<16>(&block.bytes[2], kIq4Levels, block.halfAt(0), out);
}

// IQ4_XS:  scale | groups' scales: top two bits, then low nibbles | nibbles
// bytes:     2                          2                 4           128
void decodeIq4Xs(const QuantBlock<136>& block, float* __restrict out)
{
    const float scale = block.halfAt(0);
    for (std::size_t group = 0; group < 8; ++group, out += 32) {
        const auto field = nibbleAt(block, 4, group) + 16 * ((block.wordAt(2, 2) >> (2 * group)) & 3);
        putNibbles<16>(
            &block.bytes[8 + 16 * group], kIq4Levels, scale * (static_cast<float>(field) - 32), out);
    }
}

// TQ1_0:  three rows of bytes, each byte a fraction of 256 whose digits in base 3 are values | scale
// bytes:  32 with five digits, 16 with five, 4 with four                                         2
void decodeTq1(const QuantBlock<54>& block, float* __restrict out)
{
    const float scale = block.halfAt(52);
    const auto putDigits = [&](std::size_t start, std::size_t width, int digits) {
        for (int digit = 0, power = 1; digit < digits; ++digit, power *= 3, out += width) {
            for (std::size_t i = 0; i < width; ++i) {
                out[i] = scale * static_cast<float>((((block[start + i] * power) & 255) * 3 >> 8) - 1);
            }
        }
    };
    putDigits(0, 32, 5);
    putDigits(32, 16, 5);
    putDigits(48, 4, 4);
}

// TQ2_0:  two rows of 32 bytes, lowest bits first | scale
void decodeTq2(const QuantBlock<66>& block, float* __restrict out)
{
    const float scale = block.halfAt(64);
    for (std::size_t group = 0; group < 8; ++group, out += 32) {
        for (std::size_t i = 0; i < 32; ++i) {
            out[i] = scale * static_cast<float>(((block[32 * (group / 4) + i] >> (2 * (group % 4))) & 3) - 1);
        }
    }
}

// MXFP4:  an E8M0 scale | 32 nibbles
void decodeMxfp4Block(const QuantBlock<17>& block, float* __restrict out)
{
    // 2^(exponent - 128), of which the lowest two are subnormal.
    const std::uint32_t exponent = block.bytes[0];
    const auto step = std::bit_cast<float>(exponent < 2 ? 1U << (21 + exponent) : (exponent - 1) << 23);
    putNibbles<16>(&block.bytes[1], kDoubledFp4, step, out);
}

// NVFP4:  four E4M3 scales without a sign | 16 nibbles for each
void decodeNvfp4Block(const QuantBlock<36>& block, float* __restrict out)
{
    for (std::size_t group = 0; group < 4; ++group, out += 16) {
        const int exponent = (block[group] >> 3) & 15;
        const int fraction = block[group] & 7;
        // In units of 2^-9. ggml reads the code of NaN as zero.
        const int units = block[group] == 127 ? 0
            : exponent == 0                   ? fraction
                                              : (8 + fraction) << (exponent - 1);
        putNibbles<8>(&block.bytes[4 + 8 * group], kDoubledFp4, static_cast<float>(units) / 1024, out);
    }
}

} // namespace

void decodeCodedBlocks(const BlockRun& run)
{
    switch (run.dtype) {
    case DType::IQ1_S: run.decodeWith(decodeIq1S); break;
    case DType::IQ1_M: run.decodeWith(decodeIq1M); break;
    case DType::IQ2_XXS: run.decodeWith(decodeIq2Xxs); break;
    case DType::IQ2_XS: run.decodeWith(decodeIq2Xs); break;
    case DType::IQ2_S: run.decodeWith(decodeIq2S); break;
    case DType::IQ3_XXS: run.decodeWith(decodeIq3Xxs); break;
    case DType::IQ3_S: run.decodeWith(decodeIq3S); break;
    case DType::IQ4_NL: run.decodeWith(decodeIq4Nl); break;
    case DType::IQ4_XS: run.decodeWith(decodeIq4Xs); break;
    case DType::TQ1_0: run.decodeWith(decodeTq1); break;
    case DType::TQ2_0: run.decodeWith(decodeTq2); break;
    case DType::MXFP4: run.decodeWith(decodeMxfp4Block); break;
    case DType::NVFP4: run.decodeWith(decodeNvfp4Block); break;
    default: assert(false && "not a block type that we decode");
    }
}

} // namespace ckptview
