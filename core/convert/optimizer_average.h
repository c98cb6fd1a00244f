#pragma once

#include "core/convert/selection.h"

#include <optional>

namespace ckptview {

/// `network` with the averages that an optimizer keeps of it, as Keras's do under use_ema. Nothing if no
/// optimizer has any. Throws Error, saying where they lie, if they cannot safely stand for the weights.
std::optional<Selection> selectOptimizerAverage(const Survey& survey, const Network& network);

/// Adds a warning if `average` is the state of optax.ema, which is saved without its correction.
void warnOfBias(const Survey& survey, const Network& average, Selection& selection);

} // namespace ckptview
