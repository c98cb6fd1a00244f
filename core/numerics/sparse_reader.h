#pragma once

#include "core/model/array.h"

namespace ckptview {

/// Gives a sparse array's values as if it were dense. It keeps only the range of positions that each
/// block of entries covers, and reads the blocks that a request touches.
class SparseReader {
public:
    /// Throws FormatError if the indices do not fit the shape.
    explicit SparseReader(const Array& array);
    void read(std::uint64_t first, std::uint64_t count, std::byte* out) const;

private:
    struct Block {
        std::uint64_t firstEntry;
        std::uint64_t entries;
        std::uint64_t lowest;
        std::uint64_t highest;
    };

    void describeCompressed();
    /// The row-major position of each entry's first element.
    Shape positionsOf(std::uint64_t firstEntry, std::uint64_t entries) const;
    Shape compressedPositionsOf(std::uint64_t firstEntry, std::uint64_t entries) const;

    const Array& m_array;
    const SparseData& m_data;
    Shape m_strides;
    std::uint64_t m_entries = 0;
    /// An entry is this many runs of adjacent elements, one row of the array apart.
    std::uint64_t m_runs = 1;
    std::uint64_t m_runElements = 1;
    std::uint64_t m_rowElements = 0;
    std::uint64_t m_blockColumns = 1;
    Shape m_starts;
    std::vector<Block> m_blocks;
};

} // namespace ckptview
