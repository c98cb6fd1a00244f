#include "core/weights/scaling.h"

#include "core/io/checked.h"
#include "core/numerics/code_kernels.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// A run of an index of cells, each of which must be below `cells`. compressed-tensors writes -1 for the
/// usual cell.
std::vector<std::int32_t> readCellIndex(
    const Array& index, std::uint64_t first, std::uint64_t count, std::uint64_t cells, std::uint64_t usualRun)
{
    std::vector<std::int32_t> result(count);
    const TensorReader reader(index);
    if (reader.valueType() == DType::Int32) {
        reader.read(first, count, reinterpret_cast<std::byte*>(result.data()));
    } else {
        std::ranges::transform(reader.readDoubles(first, count), result.begin(), [](double cell) {
            return static_cast<std::int32_t>(std::clamp<double>(cell, INT32_MIN, INT32_MAX));
        });
    }
    for (std::uint64_t i = 0; i < count; ++i) {
        if (result[i] == -1 && usualRun > 0) {
            result[i] = static_cast<std::int32_t>((first + i) / usualRun);
        }
        if (result[i] < 0 || static_cast<std::uint64_t>(result[i]) >= cells) {
            throw FormatError(fmt::format("its g_idx names group {}, and it has {}", result[i], cells));
        }
    }
    return result;
}

class ScaledMatrix final : public Matrix {
public:
    ScaledMatrix(MatrixPtr codes, Grid grid)
        : Matrix(codes->rows(), codes->columns())
        , m_codes(std::move(codes))
        , m_grid(std::move(grid))
    {
        const auto& scales = *m_grid.scales;
        if (m_grid.cellRows == 0 || m_grid.cellColumns == 0 || m_grid.stacked == 0
            || rows() % m_grid.stacked != 0) {
            throw FormatError("its blocks are empty");
        }
        const auto gridRows = m_grid.rowCells
            ? scales.rows()
            : m_grid.stacked * ceilDivide(rows() / m_grid.stacked, m_grid.cellRows);
        const auto gridColumns =
            m_grid.columnCells ? scales.columns() : ceilDivide(columns(), m_grid.cellColumns);
        for (const auto& [part, name] : {std::pair(m_grid.scales, "scales"),
                 std::pair(m_grid.zeros, "zero points"), std::pair(m_grid.biases, "biases")}) {
            if (part && (part->rows() != gridRows || part->columns() != gridColumns)) {
                throw FormatError(fmt::format("its {} are {} by {}, expected {} by {}", name, part->rows(),
                    part->columns(), gridRows, gridColumns));
            }
        }
        for (const auto& [index, length] :
            {std::pair(m_grid.rowCells, rows()), std::pair(m_grid.columnCells, columns())}) {
            if (index && (index->shape != Shape{length} || !isInteger(index->dtype))) {
                throw FormatError(fmt::format("its g_idx is {} {}, expected {} integers", index->dtypeName(),
                    shapeText(index->shape), length));
            }
        }
    }

    void readBox(const MatrixBox& box, float* out) const override
    {
        const auto cellRows = cellRowsOf(box);
        const auto [lowest, highest] = std::ranges::minmax(cellRows);
        const bool isScattered = highest - lowest >= box.rows;
        auto cells = isScattered ? Cells() : readCells(box, lowest, highest);
        // A strip is scaled while it is still in the cache.
        const auto strip = ceilDivide(ceilDivide(64 << 10, box.columns), 8) * 8;
        for (std::uint64_t row = 0; row < box.rows; ++row, out += box.columns) {
            if (row % strip == 0) {
                m_codes->readBox(
                    {box.row + row, box.column, std::min(strip, box.rows - row), box.columns}, out);
            }
            if (isScattered) {
                cells = readCells(box, cellRows[row], cellRows[row]);
            }
            if (const auto affine = cells.inRow(cellRows[row]); m_grid.columnCells) {
                kernels::scaleByIndex({out, box.columns}, affine, cells.index.data());
            } else {
                kernels::scaleRuns(
                    {out, box.columns}, affine, m_grid.cellColumns, box.column % m_grid.cellColumns);
            }
        }
    }

    /// Scattered rows need the whole grid each time, so it takes many to be worth reading.
    std::uint64_t chunkElements() const override
    {
        return m_grid.rowCells ? 1 << 20 : m_codes->chunkElements();
    }

private:
    /// A box of the grid.
    struct Cells {
        MatrixBox box;
        std::unique_ptr<float[], ScratchRelease> scales, zeros, biases;
        std::vector<std::int32_t> index;

        kernels::Affine inRow(std::uint64_t row) const
        {
            const auto at = (row - box.row) * box.columns;
            return {&scales[at], zeros ? &zeros[at] : nullptr, biases ? &biases[at] : nullptr};
        }
    };

    std::vector<std::uint64_t> cellRowsOf(const MatrixBox& box) const
    {
        if (m_grid.rowCells) {
            const auto index = readCellIndex(*m_grid.rowCells, box.row, box.rows, m_grid.scales->rows(), 0);
            return {index.begin(), index.end()};
        }
        const auto height = rows() / m_grid.stacked;
        const auto gridHeight = m_grid.scales->rows() / m_grid.stacked;
        std::vector<std::uint64_t> cellRows(box.rows);
        for (std::uint64_t i = 0; i < box.rows; ++i) {
            cellRows[i] = (box.row + i) / height * gridHeight + (box.row + i) % height / m_grid.cellRows;
        }
        return cellRows;
    }

    /// These rows of the grid, over the box's columns.
    Cells readCells(const MatrixBox& box, std::uint64_t firstRow, std::uint64_t lastRow) const
    {
        const auto run = m_grid.cellColumns;
        Cells cells{{firstRow, 0, lastRow - firstRow + 1, m_grid.scales->columns()}};
        if (m_grid.columnCells) {
            cells.index = readCellIndex(*m_grid.columnCells, box.column, box.columns, cells.box.columns, run);
        } else {
            cells.box.column = box.column / run;
            cells.box.columns = (box.column + box.columns - 1) / run - cells.box.column + 1;
        }
        for (const auto& [part, values] :
            {std::pair(m_grid.scales.get(), &cells.scales), std::pair(m_grid.zeros.get(), &cells.zeros),
                std::pair(m_grid.biases.get(), &cells.biases)}) {
            if (part != nullptr) {
                *values = scratchOf<float>(cells.box.size());
                part->readBox(cells.box, values->get());
            }
        }
        return cells;
    }

    MatrixPtr m_codes;
    Grid m_grid;
};

class DividedMatrix final : public Matrix {
public:
    DividedMatrix(MatrixPtr matrix, MatrixPtr divisor)
        : Matrix(matrix->rows(), matrix->columns())
        , m_matrix(std::move(matrix))
        , m_divisor(std::move(divisor))
    {
        if (const auto count = m_divisor->rows() * m_divisor->columns(); count != 1) {
            throw FormatError(fmt::format("its global scale has {} values, expected 1", count));
        }
    }

    void readBox(const MatrixBox& box, float* out) const override
    {
        float divisor = 1;
        m_divisor->read(0, 1, &divisor);
        m_matrix->readBox(box, out);
        std::transform(out, out + box.size(), out, [=](float value) { return value / divisor; });
    }

private:
    MatrixPtr m_matrix;
    MatrixPtr m_divisor;
};

} // namespace

MatrixPtr scaledMatrix(MatrixPtr codes, Grid grid)
{
    return std::make_shared<ScaledMatrix>(std::move(codes), std::move(grid));
}

MatrixPtr dividedMatrix(MatrixPtr matrix, MatrixPtr divisor)
{
    return std::make_shared<DividedMatrix>(std::move(matrix), std::move(divisor));
}

} // namespace ckptview
