#pragma once

#include "core/formats/hdf5/hdf5_file.h"
#include "core/model/chunk_grid.h"

#include <cstdint>
#include <vector>

namespace ckptview::hdf5 {

struct Filter {
    enum Id : std::uint8_t { Deflate = 1, Shuffle = 2, Fletcher32 = 3 };
    Id id = Deflate;
    /// Of Shuffle.
    std::uint64_t elementBytes = 1;
};

class WrongFletcherSum : public FormatError {
public:
    WrongFletcherSum()
        : FormatError("a chunk does not match its Fletcher-32 checksum")
    {
    }
};

/// In the order in which they were applied. Throws UnreadFeature for any other than these.
std::vector<Filter> readFilters(Fields message);
/// Undoes those whose bit in `skipped` is clear.
Chunk unfiltered(
    SourcePtr stored, const std::vector<Filter>& filters, std::uint64_t skipped, std::uint64_t chunkBytes);

} // namespace ckptview::hdf5
