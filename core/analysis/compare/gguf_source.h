#pragma once

#include "core/analysis/survey.h"

#include <array>
#include <string>
#include <vector>

namespace ckptview {

/// A model's tensors as they enter a comparison.
struct ComparedModel {
    std::vector<std::string> names;
    std::vector<TensorId> tensors;
    /// Empty, or for each tensor null or the values to compare in place of the stored ones.
    std::vector<ArrayPtr> views;

    /// Returns whether it had any such tensor.
    bool leaveOut(bool (*isUnwanted)(const std::string& name));
    ArrayPtr viewAt(std::size_t position) const
    {
        return position < views.size() ? views[position] : nullptr;
    }
};

/// The two models. Where one is a GGUF file and the other is from transformers, the GGUF file's names
/// and rows are as they were before its conversion, and `notes` says so.
std::array<ComparedModel, 2> comparedModels(
    const Survey& a, const Survey& b, std::vector<std::string>& notes);

} // namespace ckptview
