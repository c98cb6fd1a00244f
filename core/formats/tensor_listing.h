#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

/// Fills `checkpoint.tensors` from its value tree, with paths and ties. A pickled module comes to
/// stand for its state_dict.
void listTensors(Checkpoint& checkpoint);

} // namespace ckptview
