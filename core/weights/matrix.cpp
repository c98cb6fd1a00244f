#include "core/weights/matrix.h"

#include "core/io/checked.h"
#include "core/io/per_thread.h"
#include "core/numerics/decode.h"
#include "core/numerics/tensor_reader.h"
#include "core/numerics/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

struct FreeScratch {
    void operator()(void* bytes) const { ::operator delete(bytes); }
};
/// By size.
thread_local auto& spareScratch =
    madeForThread<std::multimap<std::size_t, std::unique_ptr<void, FreeScratch>>>();
/// The allocator keeps smaller blocks itself.
constexpr std::size_t kLeastSpareBytes = 32 << 10;

class ArrayMatrix final : public Matrix {
public:
    ArrayMatrix(ArrayPtr array, std::uint64_t columns)
        : Matrix(array->elements / columns, columns)
        , m_array(std::move(array))
    {
    }

    void readBox(const MatrixBox& box, float* out) const override
    {
        const auto dtype = valueTypeOf(*m_array);
        if (dtype == DType::Float32) {
            readStoredBox(*m_array, columns(), box, reinterpret_cast<std::byte*>(out));
            return;
        }
        const auto stored = scratchOf<std::byte>(box.size() * elementBytes(dtype));
        readStoredBox(*m_array, columns(), box, stored.get());
        if (fitsFloat(dtype)) {
            toFloats(dtype, stored.get(), box.size(), out);
            return;
        }
        std::vector<double> wide(box.size());
        toDoubles(dtype, stored.get(), wide.size(), wide.data());
        std::ranges::transform(wide, out, [](double value) { return static_cast<float>(value); });
    }

    std::uint64_t chunkElements() const override
    {
        return m_array->strided() != nullptr && m_array->strided()->strides.empty()
            ? Matrix::chunkElements()
            : TensorReader(*m_array).chunkElements();
    }

private:
    ArrayPtr m_array;
};

class ConstantMatrix final : public Matrix {
public:
    ConstantMatrix(std::uint64_t rows, std::uint64_t columns, float value)
        : Matrix(rows, columns)
        , m_value(value)
    {
    }

    void readBox(const MatrixBox& box, float* out) const override { std::fill_n(out, box.size(), m_value); }

private:
    float m_value;
};

/// By way of a small square: rows that are a power of two apart would evict each other from the cache.
void transposeInto(const float* from, std::size_t rows, std::size_t columns, float* to, std::size_t pitch)
{
    constexpr std::size_t kSide = 16;
    std::array<std::array<float, kSide>, kSide> square;
    const auto wholeRows = rows - rows % kSide;
    const auto wholeColumns = columns - columns % kSide;
    for (std::size_t left = 0; left < wholeColumns; left += kSide) {
        for (std::size_t top = 0; top < wholeRows; top += kSide) {
            for (std::size_t row = 0; row < kSide; ++row) {
                std::memcpy(square[row].data(), from + (top + row) * columns + left, sizeof square[row]);
            }
            for (std::size_t column = 0; column < kSide; ++column) {
                auto* line = to + (left + column) * pitch + top;
#pragma GCC unroll 16
                for (std::size_t row = 0; row < kSide; ++row) {
                    line[row] = square[row][column];
                }
            }
        }
    }
    for (std::size_t row = 0; row < rows; ++row) {
        for (auto column = row < wholeRows ? wholeColumns : 0; column < columns; ++column) {
            to[column * pitch + row] = from[row * columns + column];
        }
    }
}

class TransposedMatrix final : public Matrix {
public:
    TransposedMatrix(MatrixPtr inner, std::uint64_t stacked)
        : Matrix(checkedProduct(stacked, inner->columns()), inner->rows() / stacked)
        , m_inner(std::move(inner))
    {
    }

    void readBox(const MatrixBox& box, float* out) const override
    {
        constexpr std::uint64_t kTileElements = 128 << 10;
        const auto height = m_inner->columns();
        for (std::uint64_t done = 0; done < box.rows;) {
            const auto row = box.row + done;
            const auto count = std::min(box.rows - done, height - row % height);
            const auto step = std::min(box.columns, ceilDivide(ceilDivide(kTileElements, count), 32) * 32);
            const auto tile = scratchOf<float>(step * count);
            for (std::uint64_t at = 0; at < box.columns; at += step) {
                const auto length = std::min(step, box.columns - at);
                m_inner->readBox(
                    {row / height * columns() + box.column + at, row % height, length, count}, tile.get());
                transposeInto(tile.get(), length, count, out + done * box.columns + at, box.columns);
            }
            done += count;
        }
    }

    /// Many rows, so that each read from the file serves many values.
    std::uint64_t chunkElements() const override { return 2 << 20; }
    DecoderPtr untransposed() const override { return m_inner; }

private:
    MatrixPtr m_inner;
};

} // namespace

void* takeScratch(ScratchRelease& wanted)
{
    const auto found =
        wanted.sizeBytes < kLeastSpareBytes ? spareScratch.end() : spareScratch.lower_bound(wanted.sizeBytes);
    if (found == spareScratch.end()) {
        return ::operator new(wanted.sizeBytes);
    }
    wanted.sizeBytes = found->first;
    return spareScratch.extract(found).mapped().release();
}

void ScratchRelease::operator()(void* bytes) const
{
    constexpr std::size_t kMostSpares = 6;
    constexpr std::size_t kLargestSpareBytes = 4 << 20;
    std::unique_ptr<void, FreeScratch> block(bytes);
    if (sizeBytes >= kLeastSpareBytes && sizeBytes <= kLargestSpareBytes) {
        spareScratch.emplace(sizeBytes, std::move(block));
    }
    if (spareScratch.size() > kMostSpares) {
        spareScratch.erase(spareScratch.begin());
    }
}

Matrix::Matrix(std::uint64_t rows, std::uint64_t columns)
    : m_rows(rows)
    , m_columns(columns)
{
    if (checkedProduct(rows, columns) == 0) {
        throw FormatError("one of its parts is empty");
    }
}

void Matrix::read(std::uint64_t first, std::uint64_t count, float* out) const
{
    while (count > 0) {
        const auto column = first % m_columns;
        const auto wholeRows = column == 0 ? count / m_columns : 0;
        const MatrixBox box{first / m_columns, column, std::max<std::uint64_t>(wholeRows, 1),
            std::min(count, m_columns - column)};
        readBox(box, out);
        first += box.size();
        count -= box.size();
        out += box.size();
    }
}

void readStoredBox(const Array& array, std::uint64_t columns, const MatrixBox& box, std::byte* out)
{
    if (box.rows == 1 || box.columns == columns) {
        TensorReader(array).read(box.row * columns + box.column, box.size(), out);
        return;
    }
    const auto part = subArray(
        reshaped(array, {array.elements / columns, columns}), {box.row, box.column}, {box.rows, box.columns});
    TensorReader(part).read(0, box.size(), out);
}

MatrixPtr matrixOf(ArrayPtr array, std::uint64_t columns)
{
    if (columns == 0) {
        columns = array->shape.empty() ? 1 : std::max<std::uint64_t>(array->shape.back(), 1);
    }
    if (array->elements % columns != 0 || isComplex(array->dtype)) {
        throw FormatError(fmt::format("a {} tensor of {} is no matrix of {} columns", array->dtypeName(),
            shapeText(array->shape), columns));
    }
    if (auto own = std::dynamic_pointer_cast<const Matrix>(array->decoder());
        own && own->columns() == columns) {
        return own;
    }
    return std::make_shared<ArrayMatrix>(std::move(array), columns);
}

MatrixPtr constantMatrix(std::uint64_t rows, std::uint64_t columns, float value)
{
    return std::make_shared<ConstantMatrix>(rows, columns, value);
}

MatrixPtr transposedMatrix(MatrixPtr matrix, std::uint64_t stacked)
{
    return std::make_shared<TransposedMatrix>(std::move(matrix), stacked);
}

} // namespace ckptview
