#pragma once

#include "core/model/array.h"

namespace ckptview {

/// Views share the values of `array`, and read nothing until they are read themselves.

Array permuted(const Array& array, const std::vector<std::size_t>& order);
Array reshaped(const Array& array, Shape shape);
/// The box at `origin` of size `extent`, which must lie inside the array.
Array subArray(const Array& array, const Shape& origin, Shape extent);
Array withLastAxesSwapped(const Array& array);

/// The order of axes in which the array lies in its storage, outermost first.
std::vector<std::size_t> storageOrderOf(const Array& array);
/// For work that does not care about order: a transposed view becomes one sequential read.
Array inStorageOrder(const Array& array);

} // namespace ckptview
