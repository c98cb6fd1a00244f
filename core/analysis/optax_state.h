#pragma once

#include "core/analysis/survey.h"

#include <optional>
#include <string_view>

namespace ckptview {

/// The path of the optimizer that a JAX tensor belongs to, or nothing.
std::optional<std::string_view> optaxRootOf(const Checkpoint& checkpoint, TensorId id);

/// optax keeps a tree like the parameters' under each field of each transformation's state.
void describeOptax(const Survey& survey, Optimizer& optimizer);

} // namespace ckptview
