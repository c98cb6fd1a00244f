#pragma once

#include "core/formats/reader.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace ckptview {

/// A range of a rank's file, which is a torch.save zip.
struct StoredRange {
    static constexpr std::size_t kNowhere = SIZE_MAX;

    /// A position in DistributedIndex::files.
    std::size_t file = kNowhere;
    std::uint64_t offset = 0;
    std::uint64_t sizeBytes = 0;
};

/// A tensor, or any other value, which has one chunk.
struct DistributedItem {
    std::string name;
    /// The keys that led to it before the planner flattened them.
    Datum::List path;
    bool isTensor = false;
    DType dtype = DType::Unknown;
    std::string foreignDType;
    Shape shape;
    std::vector<StoredRange> chunks;
    /// Each chunk's origin and then its shape, end to end.
    std::vector<std::uint64_t> boxes;
    /// The name of a compression or the like.
    std::string encoding;
    /// What is wrong with its description.
    std::string fault;
};

/// The .metadata file. Its pickle has a dozen objects for each chunk, so it is boiled down to this
/// and let go.
struct DistributedIndex {
    /// Each with the size that its ranges need.
    std::vector<std::pair<std::string, std::uint64_t>> files;
    std::vector<DistributedItem> items;
};

/// Adds only the imports and omissions to `checkpoint`.
DistributedIndex readDistributedIndex(const Input& input, Checkpoint& checkpoint);

} // namespace ckptview
