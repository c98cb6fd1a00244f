#pragma once

#include "core/analysis/survey.h"

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// The optimizers of Keras, TensorFlow or JAX, with only their paths and tensors.
std::vector<Optimizer> findTreeOptimizers(const Checkpoint& checkpoint);

/// Once the networks and roles are known: each one's kind, settings, step and slots.
void describeTreeOptimizers(Survey& survey);

/// The kind that these keys of state and settings tell, with the reason; else it stays unknown.
void inferTreeKind(Optimizer& optimizer, const std::set<std::string, std::less<>>& keys);

/// Reads a single number as a setting of the group, in the place of any of that name.
void addTreeSetting(ParamGroup& group, std::string_view key, const Array& array);

} // namespace ckptview
