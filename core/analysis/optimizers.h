#pragma once

#include "core/analysis/training_state.h"

namespace ckptview {

/// A value as a setting: a tensor of one element is its number.
Datum settingOf(Value value);

/// PyTorch's layout: `state` and `param_groups`.
bool isOptimizer(Value value);
/// The tensors by path, so that a file of many optimizers is not gone through for each.
class PathIndex {
public:
    explicit PathIndex(const Checkpoint& checkpoint);
    /// In the file's order.
    std::vector<TensorId> tensorsBelow(const std::string& path) const;

private:
    std::vector<std::pair<std::string_view, TensorId>> m_sorted;
};

Optimizer describeOptimizer(
    const Checkpoint& checkpoint, const PathIndex& index, Value value, const std::string& path);

/// Whether a state tensor with this key is an average of squares, which cannot be negative.
bool isSecondMoment(std::string_view key);

/// Whether `path` is `ancestor` or lies below it.
inline bool isWithin(std::string_view path, std::string_view ancestor)
{
    return ancestor.empty()
        || (path.starts_with(ancestor) && (path.size() == ancestor.size() || path[ancestor.size()] == '/'));
}

} // namespace ckptview
