#pragma once

#include "core/analysis/training_state.h"

#include <optional>
#include <vector>

namespace ckptview {

/// MindSpore's layout: "moment1.NAME" and the like among the weights. Adds its counters to `others`.
std::optional<Optimizer> flatOptimizerOf(const Checkpoint& checkpoint, std::vector<TensorId>& others);

} // namespace ckptview
