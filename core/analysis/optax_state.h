#pragma once

#include "core/analysis/survey.h"

#include <optional>
#include <string_view>

namespace ckptview {

/// The path of the optimizer that a JAX tensor belongs to, or nothing.
std::optional<std::string_view> optaxRootOf(const Checkpoint& checkpoint, TensorId id);

/// optax keeps a tree like the parameters' under each field of each transformation's state.
void describeOptax(const Survey& survey, Optimizer& optimizer);

/// The path of the field `ema` of an optax.ema state that this tensor lies in; else empty.
std::string_view optaxAverageOf(const Checkpoint& checkpoint, TensorId id);

} // namespace ckptview
