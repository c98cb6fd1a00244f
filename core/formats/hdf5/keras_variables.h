#pragma once

#include "core/model/array.h"
#include "core/model/value.h"

#include <string>
#include <string_view>
#include <vector>

namespace ckptview::hdf5 {

/// Alike for "Conv2DTranspose" and "conv2d_transpose".
std::string foldedClass(std::string_view name);

/// In the order in which a plain layer saves them; empty for a class that is not Keras' own.
std::vector<std::string_view> variablesOfClass(std::string folded);

/// The names of a layer's numbered variables, of which there are some; empty where they cannot be told.
std::vector<std::string_view> variableNames(
    std::string_view className, Value settings, const std::vector<Member>& variables);

/// Whether Keras never trains this variable: a statistic, or a part of a quantized weight.
bool isUntrained(std::string_view name, const Array& array, std::string_view layerClass);

} // namespace ckptview::hdf5
