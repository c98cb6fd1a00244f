#pragma once

#include "core/analysis/survey.h"

#include <span>

namespace ckptview {

/// Whether a release before `version` wrote the file; nothing if it does not say.
std::optional<bool> isOfKerasBefore(const Checkpoint& checkpoint, std::string_view version);

/// Keras 3 numbers an optimizer's variables: the step, the rate unless it has a schedule, then runs of state
/// in the order of the trained weights. Fills the optimizer's one group, whose settings so far are the
/// config's.
void assignNumberedSlots(const Survey& survey, Optimizer& optimizer, std::span<const TensorId> variables);

} // namespace ckptview
