#pragma once

#include "core/analysis/training_state.h"

namespace ckptview {

/// A value as a setting: a tensor of one element is its number.
Datum settingOf(Value value);

/// PyTorch's layout: `state` and `param_groups`.
bool isOptimizer(Value value);
Optimizer describeOptimizer(const Checkpoint& checkpoint, Value value, const std::string& path);

/// MindSpore's layout: "moment1.NAME" and the like among the weights. Adds its counters to `others`.
std::optional<Optimizer> flatOptimizerOf(const Checkpoint& checkpoint, std::vector<TensorId>& others);

/// Whether a state tensor with this key is an average of squares, which cannot be negative.
bool isSecondMoment(std::string_view key);

/// Whether `path` is `ancestor` or lies below it.
inline bool isWithin(std::string_view path, std::string_view ancestor)
{
    return ancestor.empty()
        || (path.starts_with(ancestor) && (path.size() == ancestor.size() || path[ancestor.size()] == '/'));
}

} // namespace ckptview
