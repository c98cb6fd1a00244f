#pragma once

#include "core/model/dtype.h"

#include <string>

namespace ckptview {

/// The value of a bit pattern of a float type of at most 16 bits.
float decodeSmallFloat(DType dtype, std::uint32_t bits);

/// The nearest pattern, ties to even. Past the largest finite value comes infinity, or NaN in a type
/// that has none. For the 8-bit and 16-bit types with a sign.
std::uint32_t encodeSmallFloat(DType dtype, double value);

/// Whether roundTo() takes this type.
bool canRoundTo(DType dtype);
double roundTo(DType dtype, double value);

/// The fewest digits that read back as the same value of `dtype`.
std::string shortestDigits(double value, DType dtype = DType::Float64);

} // namespace ckptview
