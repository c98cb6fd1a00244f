#pragma once

#include "core/model/value.h"

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ckptview {

/// The tensors of a checkpoint, by their whole keys.
using TensorsByKey = std::unordered_map<std::string, ValueId>;

/// Gives the tensors the roles, names and slots that the graph of saved objects shows. `savedModel` is
/// saved_model.pb, which also says what is trainable, or null. Throws FormatError, having changed nothing.
void declareByObjectGraph(
    const ByteSource& graph, const ByteSource* savedModel, const TensorsByKey& tensors, Values& values);

/// Where the graph reaches a weight, whatever its key: "generator/dense/kernel" for each model under the root
/// that has it, or "/encoder/kernel" if it is the root's own.
std::vector<std::string_view> placesOf(const Array& array);

} // namespace ckptview
