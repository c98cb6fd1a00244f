#pragma once

#include "core/analysis/training_state.h"

#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// A parameter that an optimizer may have been given. A tied weight is one candidate.
struct SlotCandidate {
    TensorId tensor;
    std::string_view name;
    /// Its key in the file, with the wrappers.
    std::string key;
};

/// Names the slots that the file settles, and no others. `networks` holds the candidates of each
/// network, in the file's order.
void nameSlots(const Checkpoint& checkpoint, const std::vector<std::vector<SlotCandidate>>& networks,
    std::vector<Optimizer>& optimizers);

} // namespace ckptview
