#pragma once

#include "core/model/value.h"

#include <cstdint>
#include <optional>
#include <vector>

namespace ckptview {

/// What one rank saved of a DTensor or a ShardedTensor.
struct TensorShare {
    DType dtype = DType::Unknown;
    /// Of the whole tensor.
    Shape shape;
    std::vector<Shard> shards;
    /// How many ranks hold a part or a copy.
    std::uint64_t ranks = 0;
    /// Why its place in the whole is not known.
    std::optional<AbsentData> fault;
};

/// Nothing if the value is neither.
std::optional<TensorShare> shareOf(Value value);

} // namespace ckptview
