#pragma once

#include "core/model/value.h"

#include <string>
#include <unordered_map>

namespace ckptview {

/// The tensors of a checkpoint, by their whole keys.
using TensorsByKey = std::unordered_map<std::string, ValueId>;

/// Gives the tensors the roles, names and slots that the graph of saved objects shows. `savedModel` is
/// saved_model.pb, which also says what is trainable, or null. Throws FormatError, having changed nothing.
void declareByObjectGraph(
    const ByteSource& graph, const ByteSource* savedModel, const TensorsByKey& tensors, Values& values);

} // namespace ckptview
