#pragma once

#include "core/formats/hdf5/hdf5_tree.h"

namespace ckptview::hdf5 {

// Both declare what each tensor is to its model, and put the tensors in the model's order. `config` is the
// model's, and may be absent.

/// For Keras 3's layout, in which a layer's variables are numbered in a group "vars".
void declareNumberedVariables(const Tree& tree, Value config, bool isKeras2, Checkpoint& checkpoint);
/// For Keras 2's, in which attributes list the layers and the names of their weights.
void declareNamedVariables(const Tree& tree, Value config, bool isKeras2, Checkpoint& checkpoint);

} // namespace ckptview::hdf5
