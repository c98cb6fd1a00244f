#pragma once

#include "core/analysis/training_state.h"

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
    Optimizer& optimizer);

} // namespace ckptview
