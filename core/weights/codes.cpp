#include "core/weights/codes.h"

#include "core/io/checked.h"
#include "core/model/small_float.h"
#include "core/numerics/code_kernels.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <map>
#include <memory>
#include <utility>

namespace ckptview {

namespace {

/// The elements of one row of `words`, once they prove to be what `codes` codes need.
std::uint64_t requireRoom(const Array& words, std::uint64_t lines, std::uint64_t codes, std::uint64_t bits)
{
    const auto wordBits = 8 * elementBytes(words.dtype);
    if (bits < 1 || bits > 8) {
        throw FormatError(fmt::format("its shapes give codes of {} bits", bits));
    }
    const bool isPlain = wordBits > 0 && wordBits <= 32 && valueTypeOf(words) == words.dtype;
    const auto length = isPlain ? ceilDivide(checkedProduct(codes, bits), wordBits) : 0;
    if (length == 0 || checkedProduct(lines, length) != words.elements) {
        throw FormatError(fmt::format("{} {} does not hold {} by {} codes of {} bits", words.dtypeName(),
            shapeText(words.shape), lines, codes, bits));
    }
    return length;
}

class RowCodes final : public Matrix {
public:
    RowCodes(ArrayPtr words, std::uint64_t rows, std::uint64_t columns, Packing packing)
        : Matrix(rows, columns)
        , m_words(std::move(words))
        , m_packing(std::move(packing))
        , m_rowWords(requireRoom(*m_words, rows, columns, m_packing.bits))
    {
        if (const auto& table = m_packing.table;
            table && table->rows() * table->columns() != 1U << m_packing.bits) {
            throw FormatError(fmt::format("its table has {} values for codes of {} bits",
                table->rows() * table->columns(), m_packing.bits));
        }
    }

    void readBox(const MatrixBox& box, float* out) const override
    {
        // Every 32nd code starts a word, whatever the bits.
        const auto skipped = box.column % 32;
        const auto wordBytes = elementBytes(m_words->dtype);
        const auto firstWord = (box.column - skipped) * m_packing.bits / (8 * wordBytes);
        const auto words = ceilDivide((skipped + box.columns) * m_packing.bits, 8 * wordBytes);
        const auto bytes = scratchOf<std::byte>(box.rows * words * wordBytes);
        readStoredBox(*m_words, m_rowWords, {box.row, firstWord, box.rows, words}, bytes.get());

        std::array<float, 256> table;
        const auto codes = 1U << m_packing.bits;
        if (m_packing.table) {
            m_packing.table->read(0, codes, table.data());
        }
        for (unsigned code = 0; code < codes && !m_packing.table; ++code) {
            table[code] = static_cast<float>(code) + m_packing.offset;
        }
        for (std::uint64_t row = 0; row < box.rows; ++row) {
            unpack(bytes.get() + row * words * wordBytes, skipped, skipped + box.columns, table.data(),
                out + row * box.columns);
        }
    }

private:
    unsigned codeAt(const std::byte* bytes, std::uint64_t index) const
    {
        const auto bits = m_packing.bits;
        const auto bit = bits == 4 ? index / 8 * 32 + m_packing.order[index % 8] : index * bits;
        auto field = std::to_integer<unsigned>(bytes[bit / 8]);
        if (bit % 8 + bits > 8) {
            field |= std::to_integer<unsigned>(bytes[bit / 8 + 1]) << 8;
        }
        return (field >> (bit % 8)) & ((1U << bits) - 1);
    }

    void unpack(
        const std::byte* bytes, std::uint64_t at, std::uint64_t end, const float* table, float* out) const
    {
        if (m_packing.bits == 8 && !m_packing.table) {
            kernels::widenBytes(bytes + at, end - at, false, m_packing.offset, out);
            return;
        }
        if (m_packing.bits == 8) {
            std::transform(bytes + at, bytes + end, out,
                [=](std::byte code) { return table[std::to_integer<unsigned>(code)]; });
            return;
        }
        if (m_packing.bits == 4) {
            for (; at < end && at % 8 != 0; ++at) {
                *out++ = table[codeAt(bytes, at)];
            }
            const auto words = (end - at) / 8;
            kernels::lookUpNibbles(bytes + at / 2, words, m_packing.order, table, out);
            at += 8 * words;
            out += 8 * words;
        }
        for (; at < end; ++at) {
            *out++ = table[codeAt(bytes, at)];
        }
    }

    ArrayPtr m_words;
    Packing m_packing;
    std::uint64_t m_rowWords;
};

std::uint64_t matricesIn(const Array& words)
{
    if (words.shape.size() < 2 || words.elements == 0 || elementBytes(words.dtype) != 4) {
        throw FormatError(
            fmt::format("{} {} is no matrix of 32-bit words", words.dtypeName(), shapeText(words.shape)));
    }
    return words.elements / words.shape.back() / words.shape[words.shape.size() - 2];
}

class ColumnCodes final : public Matrix {
public:
    ColumnCodes(ArrayPtr words, std::uint64_t stacked, std::uint64_t rows, const Packing& packing)
        : Matrix(checkedProduct(stacked, rows), words->shape.back())
        , m_words(std::move(words))
        , m_height(rows)
        , m_bits(packing.bits)
        , m_offset(packing.offset)
        , m_wordRows(requireRoom(*m_words, stacked * columns(), rows, m_bits))
    {
    }

    void readBox(const MatrixBox& box, float* out) const override
    {
        const auto firstWord = bitOf(box.row) / 32;
        const auto wordRows = ceilDivide(bitOf(box.row + box.rows - 1) + m_bits, 32) - firstWord;
        const auto words = scratchOf<std::uint32_t>(wordRows * box.columns);
        readStoredBox(*m_words, columns(), {firstWord, box.column, wordRows, box.columns},
            reinterpret_cast<std::byte*>(words.get()));
        for (std::uint64_t row = 0; row < box.rows; ++row) {
            const auto bit = bitOf(box.row + row);
            const auto* line = words.get() + (bit / 32 - firstWord) * box.columns;
            kernels::takeFields(line, bit % 32 + m_bits > 32 ? line + box.columns : nullptr, box.columns,
                static_cast<int>(bit % 32), static_cast<int>(m_bits), m_offset, out + row * box.columns);
        }
    }

private:
    std::uint64_t bitOf(std::uint64_t row) const
    {
        return row / m_height * m_wordRows * 32 + row % m_height * m_bits;
    }

    ArrayPtr m_words;
    std::uint64_t m_height;
    std::uint64_t m_bits;
    float m_offset;
    std::uint64_t m_wordRows;
};

class FloatTable final : public Matrix {
public:
    explicit FloatTable(DType dtype)
        : Matrix(1, 1U << infoOf(dtype).blockBits)
    {
        for (std::uint32_t code = 0; code < columns(); ++code) {
            m_values.at(code) = decodeSmallFloat(dtype, code);
        }
    }

    void readBox(const MatrixBox& box, float* out) const override
    {
        std::copy_n(&m_values.at(box.column), box.columns, out);
    }

private:
    std::array<float, 256> m_values{};
};

} // namespace

MatrixPtr codesAlongRows(ArrayPtr words, std::uint64_t rows, std::uint64_t columns, Packing packing)
{
    return std::make_shared<RowCodes>(std::move(words), rows, columns, std::move(packing));
}

MatrixPtr codesDownColumns(ArrayPtr words, std::uint64_t rows, const Packing& packing)
{
    const auto stacked = matricesIn(*words);
    return std::make_shared<ColumnCodes>(std::move(words), stacked, rows, packing);
}

Packing packingOfFloats(DType dtype)
{
    // Shared, since a mixture of experts has tens of thousands of layers.
    static const auto tables = [] {
        std::map<DType, MatrixPtr> all;
        for (const auto each : {DType::Float4E2M1, DType::Float8E4M3, DType::Float8E8M0}) {
            all[each] = std::make_shared<FloatTable>(each);
        }
        return all;
    }();
    return {.bits = infoOf(dtype).blockBits, .table = tables.at(dtype)};
}

MatrixPtr bytesAsFloats(const ArrayPtr& bytes, DType dtype)
{
    if (bytes->shape.empty() || bytes->elements == 0) {
        throw FormatError("one of its parts is empty");
    }
    const auto rows = bytes->elements / bytes->shape.back();
    const auto columns = bytes->shape.back() * elementBytes(bytes->dtype);
    if (const auto* view = bytes->strided(); view != nullptr && view->strides.empty() && !view->bigEndian
        && !view->negate && !bytes->quantization) {
        return matrixOf(std::make_shared<Array>(stridedArray(dtype, {rows, columns}, *view)));
    }
    return codesAlongRows(bytes, rows, columns, packingOfFloats(dtype));
}

} // namespace ckptview
