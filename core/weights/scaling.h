#pragma once

#include "core/weights/matrix.h"

#include <cstdint>

namespace ckptview {

/// Cells over a matrix of codes. In each, value = (code - zero) * scale + bias.
struct Grid {
    MatrixPtr scales;
    /// Null, or of the size of `scales`.
    MatrixPtr zeros;
    MatrixPtr biases;

    /// The last cell of a row or a column may be cut short.
    std::uint64_t cellRows = 1;
    std::uint64_t cellColumns = 1;
    /// In a stack, each matrix has cells of its own.
    std::uint64_t stacked = 1;

    /// Where the cells are scattered: the grid's row for each row, or its column for each column.
    ArrayPtr rowCells;
    ArrayPtr columnCells;
};

/// Throws FormatError unless the grid covers the codes exactly.
MatrixPtr scaledMatrix(MatrixPtr codes, Grid grid);

/// `matrix` over the one value of `divisor`.
MatrixPtr dividedMatrix(MatrixPtr matrix, MatrixPtr divisor);

} // namespace ckptview
