#pragma once

#include "core/model/array.h"

#include <string>
#include <vector>

namespace ckptview {

enum class Naming : std::uint8_t { Unchanged, Torch, MindSpore };

struct TranslatedName {
    /// Empty if the other framework has no such tensor.
    std::string name;
    Shape shape;
    /// A state dict does not say what its layers are, so this rests on names and shapes alone.
    bool isGuess = false;
};

/// The names and shapes that the native layers of another framework have for these tensors.
std::vector<TranslatedName> translateNames(
    const std::vector<std::string>& names, const std::vector<Shape>& shapes, Naming naming);

/// One spelling for both frameworks' names of a tensor: PyTorch's.
std::string neutralName(std::string_view name);

/// Whether the shapes are those of one Conv1d weight, which MindSpore keeps as [out, in, 1, k].
bool isSameConv1d(const Shape& a, const Shape& b);

} // namespace ckptview
