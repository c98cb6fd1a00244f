#pragma once

#include "core/model/array.h"

#include <cstdint>
#include <memory>

namespace ckptview {

struct MatrixBox {
    std::uint64_t row = 0;
    std::uint64_t column = 0;
    std::uint64_t rows = 0;
    std::uint64_t columns = 0;

    std::uint64_t size() const { return rows * columns; }
};

/// Values that are computed a box at a time. A scheme is a few of these, one inside the other. A stack
/// of matrices, such as a layer's experts, is one matrix with all their rows.
class Matrix : public WeightDecoder {
public:
    /// Throws FormatError if it would be empty.
    Matrix(std::uint64_t rows, std::uint64_t columns);

    std::uint64_t rows() const { return m_rows; }
    std::uint64_t columns() const { return m_columns; }

    /// Row after row. The box is inside the matrix, and not empty.
    virtual void readBox(const MatrixBox& box, float* out) const = 0;
    void read(std::uint64_t first, std::uint64_t count, float* out) const final;

private:
    std::uint64_t m_rows;
    std::uint64_t m_columns;
};

using MatrixPtr = std::shared_ptr<const Matrix>;

/// The real values of any array, stored or decoded, in rows of `columns`; by default its last axis.
MatrixPtr matrixOf(ArrayPtr array, std::uint64_t columns = 0);
MatrixPtr constantMatrix(std::uint64_t rows, std::uint64_t columns, float value);
/// Transposes each of the `stacked` matrices.
MatrixPtr transposedMatrix(MatrixPtr matrix, std::uint64_t stacked = 1);

/// A box of an array's own elements, as TensorReader yields them, where it is taken as rows of `columns`.
void readStoredBox(const Array& array, std::uint64_t columns, const MatrixBox& box, std::byte* out);

/// Gives memory back to this thread's few spare blocks: fresh pages would cost as much as the decoding.
struct ScratchRelease {
    std::size_t sizeBytes = 0;

    void operator()(void* bytes) const;
};
void* takeScratch(ScratchRelease& wanted);

/// Memory that is written before it is read.
template <class T>
std::unique_ptr<T[], ScratchRelease> scratchOf(std::size_t count)
{
    ScratchRelease release{count * sizeof(T)};
    auto* values = static_cast<T*>(takeScratch(release));
    return {values, release};
}

} // namespace ckptview
