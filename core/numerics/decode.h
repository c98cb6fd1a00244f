#pragma once

#include "core/model/datum.h"

#include <cstddef>

namespace ckptview {

/// These take elements of a type that TensorReader yields: whole bytes, in the machine's order.

/// Whether float32 holds every value of the type exactly.
bool fitsFloat(DType dtype);
/// For a type that fitsFloat().
void toFloats(DType dtype, const std::byte* values, std::size_t count, float* out);
/// Complex values are taken by magnitude.
void toDoubles(DType dtype, const std::byte* values, std::size_t count, double* out);
double toDouble(DType dtype, const std::byte* value);
/// One element as it is shown: an exact integer, a number with its dtype, or [real, imaginary].
Datum toDatum(DType dtype, const std::byte* value);

/// Rounds floats to nearest even. Returns the first finite value that would not stay finite.
std::optional<double> castFloats(
    DType from, const std::byte* values, std::size_t count, DType to, std::byte* out);

} // namespace ckptview
