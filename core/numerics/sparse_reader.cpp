#include "core/numerics/sparse_reader.h"

#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/numerics/decode.h"
#include "core/numerics/gather.h"

#include <algorithm>
#include <cstring>

namespace ckptview {
namespace {

void requireSparse(bool holds)
{
    if (!holds) {
        throw FormatError("its sparse indices do not fit its shape");
    }
}

Shape readIndices(const Array& indices, std::uint64_t first, std::uint64_t count)
{
    const auto bytes = elementBytes(indices.dtype);
    std::vector<std::byte> raw(count * bytes);
    gatherElements(indices, first, count, raw.data());
    Shape result(count);
    for (std::size_t i = 0; i < count; ++i) {
        const auto index = toDatum(indices.dtype, raw.data() + i * bytes);
        const auto* whole = index.get<std::int64_t>();
        requireSparse(whole != nullptr && *whole >= 0);
        result[i] = static_cast<std::uint64_t>(*whole);
    }
    return result;
}

/// Entries at the same position add up.
void addElement(DType dtype, const std::byte* value, std::byte* total)
{
    const auto bytes = elementBytes(dtype);
    if (std::all_of(total, total + bytes, [](std::byte each) { return each == std::byte{}; })) {
        std::memcpy(total, value, bytes);
    } else if (const auto part = componentOf(dtype); part != dtype) {
        addElement(part, value, total);
        addElement(part, value + bytes / 2, total + bytes / 2);
    } else if (isFloat(dtype)) {
        const auto sum = toDouble(dtype, value) + toDouble(dtype, total);
        castFloats(DType::Float64, reinterpret_cast<const std::byte*>(&sum), 1, dtype, total);
    } else if (dtype != DType::Bool) {
        std::uint64_t a = 0;
        std::uint64_t b = 0;
        std::memcpy(&a, value, bytes);
        std::memcpy(&b, total, bytes);
        a += b;
        std::memcpy(total, &a, bytes);
    }
}

} // namespace

SparseReader::SparseReader(const Array& array)
    : m_array(array)
    , m_data(std::get<SparseData>(array.data))
    , m_strides(rowMajorStrides(array.shape))
{
    if (m_data.values->elements == 0 || array.elements == 0) {
        return;
    }
    const auto& indexShape = m_data.indices->shape;
    m_entries = m_data.indices->elements;
    if (m_data.layout == SparseLayout::Coordinates) {
        requireSparse(indexShape.size() == 2 && indexShape[0] <= array.shape.size());
        m_entries = indexShape[1];
        m_runElements = indexShape[0] == 0 ? array.elements : m_strides[indexShape[0] - 1];
    } else if (m_data.layout != SparseLayout::Flat) {
        describeCompressed();
    }
    requireSparse(
        checkedProduct(m_entries, checkedProduct(m_runs, m_runElements)) == m_data.values->elements);

    const auto step = std::max<std::uint64_t>(65536 / (m_runs * m_runElements), 1);
    for (std::uint64_t entry = 0; entry < m_entries; entry += step) {
        const auto entries = std::min(step, m_entries - entry);
        const auto [lowest, highest] = std::ranges::minmax(positionsOf(entry, entries));
        m_blocks.push_back(
            {entry, entries, lowest, highest + (m_runs - 1) * m_rowElements + m_runElements - 1});
        requireSparse(highest < array.elements && m_blocks.back().highest < array.elements);
    }
}

// array: [batch..., rows, columns, dense...]    values: [batch..., entries, (block rows, block columns),
// dense...]
void SparseReader::describeCompressed()
{
    requireSparse(m_data.compressedIndices && !m_data.compressedIndices->shape.empty());
    const auto batchAxes = m_data.compressedIndices->shape.size() - 1;
    const auto& valueShape = m_data.values->shape;
    requireSparse(m_array.shape.size() >= batchAxes + 2 && m_data.indices->shape.size() == batchAxes + 1);
    if (valueShape.size() == m_array.shape.size() + 1) {
        m_runs = valueShape[batchAxes + 1];
        m_blockColumns = valueShape[batchAxes + 2];
    }
    m_rowElements = m_strides[batchAxes];
    m_runElements = checkedProduct(m_blockColumns, m_strides[batchAxes + 1]);
    limits::require(
        m_data.compressedIndices->elements, 4 * limits::kObjects, "the number of compressed rows");
    m_starts = readIndices(*m_data.compressedIndices, 0, m_data.compressedIndices->elements);
    requireSparse(m_entries > 0
        && m_starts.size()
            == m_entries / m_data.indices->shape.back() * m_data.compressedIndices->shape.back());
}

Shape SparseReader::compressedPositionsOf(std::uint64_t firstEntry, std::uint64_t entries) const
{
    auto positions = readIndices(*m_data.indices, firstEntry, entries);
    const auto rowAxis = m_data.compressedIndices->shape.size() - 1;
    const auto perBatch = m_data.indices->shape.back();
    const auto startsPerBatch = m_data.compressedIndices->shape.back();
    for (std::uint64_t i = 0; i < entries; ++i) {
        const auto batch = (firstEntry + i) / perBatch;
        const auto starts = std::span(m_starts).subspan(batch * startsPerBatch, startsPerBatch);
        auto row = static_cast<std::uint64_t>(
                       std::ranges::upper_bound(starts, (firstEntry + i) % perBatch) - starts.begin())
            - 1;
        auto column = positions[i];
        if (m_data.layout == SparseLayout::CompressedColumns) {
            std::swap(row, column);
        }
        requireSparse(
            row < m_array.shape[rowAxis] / m_runs && column < m_array.shape[rowAxis + 1] / m_blockColumns);
        positions[i] =
            (batch * m_array.shape[rowAxis] + row * m_runs) * m_rowElements + column * m_runElements;
    }
    return positions;
}

Shape SparseReader::positionsOf(std::uint64_t firstEntry, std::uint64_t entries) const
{
    throwIfCancelled();
    if (m_data.layout == SparseLayout::Flat) {
        return readIndices(*m_data.indices, firstEntry, entries);
    }
    if (m_data.layout != SparseLayout::Coordinates) {
        return compressedPositionsOf(firstEntry, entries);
    }
    Shape positions(entries);
    for (std::size_t axis = 0; axis < m_data.indices->shape[0]; ++axis) {
        const auto indices = readIndices(*m_data.indices, axis * m_entries + firstEntry, entries);
        for (std::size_t i = 0; i < entries; ++i) {
            requireSparse(indices[i] < m_array.shape[axis]);
            positions[i] += indices[i] * m_strides[axis];
        }
    }
    return positions;
}

void SparseReader::read(std::uint64_t first, std::uint64_t count, std::byte* out) const
{
    const auto bytes = elementBytes(m_array.dtype);
    const auto end = first + count;
    std::fill_n(out, count * bytes, std::byte{});
    std::vector<std::byte> values;
    for (const auto& block : m_blocks) {
        if (block.highest < first || block.lowest >= end) {
            continue;
        }
        const auto positions = positionsOf(block.firstEntry, block.entries);
        // Short runs are fetched together; a long one only as far as it is wanted.
        const bool together = block.entries > 1;
        const auto firstValue = block.firstEntry * m_runs * m_runElements;
        if (together) {
            values.resize(block.entries * m_runs * m_runElements * bytes);
            gatherElements(*m_data.values, firstValue, values.size() / bytes, values.data());
        }
        for (std::uint64_t run = 0; run < block.entries * m_runs; ++run) {
            const auto start = positions[run / m_runs] + run % m_runs * m_rowElements;
            const auto from = std::max(start, first);
            const auto to = std::min(start + m_runElements, end);
            if (from >= to) {
                continue;
            }
            const auto offset = run * m_runElements + from - start;
            if (!together) {
                values.resize((to - from) * bytes);
                gatherElements(*m_data.values, firstValue + offset, to - from, values.data());
            }
            for (auto i = from; i < to; ++i) {
                addElement(m_array.dtype, values.data() + ((together ? offset : 0) + i - from) * bytes,
                    out + (i - first) * bytes);
            }
        }
    }
}

} // namespace ckptview
