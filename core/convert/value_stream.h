#pragma once

#include "core/model/datum.h"

#include <functional>

namespace ckptview {

using ChunkSink = std::function<void(std::uint64_t first, std::span<const std::byte> bytes)>;

/// Hands `sink` a run of an array's elements as `dtype`, a chunk at a time. Stops at a finite value
/// that the cast would make infinite, and returns it. Throws FormatError if the array cannot be read.
[[nodiscard]] std::optional<Real> streamValues(
    const Array& array, DType dtype, std::uint64_t first, std::uint64_t count, const ChunkSink& sink);

} // namespace ckptview
