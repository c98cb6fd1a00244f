#pragma once

#include "core/formats/reader.h"

#include <cstdint>
#include <string_view>

namespace ckptview {

/// What flax.serialization writes: msgpack maps, with arrays as an extension type.
bool isFlax(const ByteSource& bytes);
Parsed readFlax(const Input& input, Checkpoint& checkpoint);

/// Whether it starts as such a tree does, with or without arrays.
bool startsLikeMsgpackTree(const ByteSource& bytes);

/// The type that NumPy or ml_dtypes calls `name`; Unknown for any that does not fill whole bytes.
DType jaxDTypeNamed(std::string_view name);
/// An array of such a type, listed without values.
Array undecodedJaxArray(std::string_view type, Shape shape, std::uint64_t sizeBytes);
/// The number in an array of one element, or else the array.
ValueId addAsNumber(Array array, Values& values);

} // namespace ckptview
