#pragma once

#include "core/io/decoded_source.h"
#include "core/model/array.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace ckptview {

/// One chunk's elements in row-major order, whole even where the array ends inside it: as bytes, or as a
/// stream that ends with them. With neither, all its elements are the grid's fill value.
struct Chunk {
    SourcePtr bytes;
    std::unique_ptr<Decoder> stream;
};

/// An array that is stored as equal boxes, as HDF5 and zarr do it.
struct ChunkGrid {
    Shape shape;
    Shape chunkShape;
    std::size_t elementBytes = 1;
    /// The chunk at a row-major position in the grid. It is called from any thread when values are read, and
    /// throws FormatError for one that is lost or damaged.
    std::function<Chunk(std::uint64_t)> chunkAt;
    /// Making a chunk costs more than finding it, so what is made is kept while it is in use.
    bool isEncoded = false;
    /// One element; empty for zeros.
    std::string fill;
};

/// How many chunks lie along each axis. Throws FormatError unless the two shapes suit each other.
Shape chunkCounts(const Shape& shape, const Shape& chunkShape);

/// The array's bytes in row-major order, for stridedArray(). Reading them from first to last makes each
/// encoded chunk once, in bounded memory: what is too large for that goes to a temporary file. The caller
/// holds the elements that no chunk stores to limits::kUnstoredElements.
SourcePtr chunkedSource(ChunkGrid grid);

} // namespace ckptview
