#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

namespace ckptview {

// An id indexes an array as it is, but neither a number nor an id of another kind becomes one unasked.

/// A position in Checkpoint::tensors.
enum TensorId : std::uint32_t { kNoTensor = UINT32_MAX };
/// A position in a Values.
enum ValueId : std::uint32_t { kNoValue = UINT32_MAX };

constexpr TensorId tensorIdAt(std::size_t position)
{
    return static_cast<TensorId>(position);
}

template <class Id>
    requires std::same_as<Id, TensorId> || std::same_as<Id, ValueId>
constexpr Id& operator++(Id& id)
{
    return id = static_cast<Id>(id + 1);
}

} // namespace ckptview
