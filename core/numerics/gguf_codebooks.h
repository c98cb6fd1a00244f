#pragma once

#include <array>
#include <cstdint>

namespace ckptview {

/// Runs of values that one field of an IQ block stands for.
template <std::size_t kRows, std::size_t kWidth>
struct Codebook {
    std::array<std::array<std::int8_t, kWidth>, kRows> rows{};

    /// A packed row holds each value's position among the levels, the first in its lowest bits.
    constexpr Codebook(
        const std::array<std::int8_t, 8>& levels, const std::array<std::uint16_t, kRows>& packed) noexcept
    {
        constexpr std::size_t kBits = 16 / kWidth;
        for (std::size_t row = 0; row < kRows; ++row) {
            for (std::size_t i = 0; i < kWidth; ++i) {
                rows[row][i] = levels[(packed[row] >> (kBits * i)) % (1 << kBits)];
            }
        }
    }
};

extern const std::array<float, 16> kIq4Levels;
extern const Codebook<2048, 8> kIq1Grid;
extern const Codebook<256, 8> kIq2XxsGrid;
extern const Codebook<512, 8> kIq2XsGrid;
extern const Codebook<1024, 8> kIq2SGrid;
extern const Codebook<256, 4> kIq3XxsGrid;
extern const Codebook<512, 4> kIq3SGrid;

} // namespace ckptview
