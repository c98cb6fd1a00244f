#pragma once

#include "core/formats/hdf5/hdf5_types.h"

#include <cstdint>
#include <optional>
#include <vector>

namespace ckptview::hdf5 {

struct StoredChunk {
    /// Its row-major position in the grid.
    std::uint64_t position = 0;
    std::uint64_t address = kNoAddress;
    std::uint64_t sizeBytes = 0;
    /// Bit n is set if filter n was left out.
    std::uint64_t skippedFilters = 0;
};

/// What a layout message says of a dataset's chunks.
struct ChunkLayout {
    enum class Index : std::uint8_t { OldTree, Single, Implicit, FixedArray, ExtensibleArray, NewTree };
    Index index = Index::OldTree;
    std::uint64_t address = kNoAddress;
    Space space;
    Shape sides;
    /// Before any filter.
    std::uint64_t chunkBytes = 0;
    /// Of a single chunk that is filtered.
    std::optional<StoredChunk> single;
    bool filtersEdges = true;
};

/// The chunks that were written, by position.
std::vector<StoredChunk> readChunkIndex(const File& file, const ChunkLayout& layout);

} // namespace ckptview::hdf5
