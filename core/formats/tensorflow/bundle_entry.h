#pragma once

#include "core/model/array.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

/// What TensorFlow's index says of one tensor, or of one piece of it.
struct BundleEntry {
    /// Where a piece lies along each axis; no length means the whole axis.
    using Slice = std::vector<std::pair<std::uint64_t, std::optional<std::uint64_t>>>;

    static constexpr std::uint64_t kString = 7;
    static constexpr std::uint64_t kVariant = 21;

    std::uint64_t type = 0;
    Shape shape;
    std::uint64_t file = 0;
    std::uint64_t offset = 0;
    std::uint64_t sizeBytes = 0;
    std::uint32_t crc = 0;
    /// Of a partitioned variable, which has no bytes of its own.
    std::vector<Slice> slices;

    /// Unknown if it is no number that we read.
    DType dtype() const;
};

/// Throws FormatError.
BundleEntry parseBundleEntry(std::string bytes);
/// The key under which the index has a piece.
std::string keyOfSlice(std::string_view name, const BundleEntry::Slice& slice);

} // namespace ckptview
