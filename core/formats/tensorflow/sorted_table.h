#pragma once

#include "core/io/byte_source.h"

#include <cstdint>
#include <map>
#include <string>

namespace ckptview {

/// The entries of a LevelDB table, which is what TensorFlow's index is.
struct SortedTable {
    std::map<std::string, std::string, std::less<>> entries;
    /// Why some blocks are left out; "" if none is.
    std::string fault;
};

bool endsLikeSortedTable(const ByteSource& bytes);
/// Throws FormatError if no block can be found.
SortedTable readSortedTable(const ByteSource& bytes);

/// LevelDB and TensorFlow store a CRC-32C rotated and offset.
std::uint32_t unmaskedCrc(std::uint32_t stored);

} // namespace ckptview
