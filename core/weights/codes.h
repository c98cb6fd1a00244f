#pragma once

#include "core/weights/matrix.h"

#include <array>
#include <cstdint>

namespace ckptview {

/// Where in a 32-bit word each of eight 4-bit codes starts.
using NibbleOrder = std::array<std::uint32_t, 8>;
inline constexpr NibbleOrder kLowNibbleFirst{0, 4, 8, 12, 16, 20, 24, 28};

/// Unsigned codes side by side, the lowest bits first.
struct Packing {
    /// From 1 to 8.
    std::uint64_t bits = 4;
    /// A code's value is the code plus this, unless there is a table.
    float offset = 0;
    /// A value for each code.
    MatrixPtr table;
    NibbleOrder order = kLowNibbleFirst;
};

/// Each of `rows` rows of `words` holds `columns` codes, whatever its dtype. Throws FormatError if the sizes
/// disagree.
MatrixPtr codesAlongRows(ArrayPtr words, std::uint64_t rows, std::uint64_t columns, Packing packing);

/// Each column of a matrix of 32-bit words, or of each in a stack, holds `rows` codes. It takes no table.
MatrixPtr codesDownColumns(ArrayPtr words, std::uint64_t rows, const Packing& packing);

/// Codes that are the bit patterns of a float type of 4 or 8 bits.
Packing packingOfFloats(DType dtype);
/// The bytes of an array as floats of an 8-bit type.
MatrixPtr bytesAsFloats(const ArrayPtr& bytes, DType dtype);

} // namespace ckptview
