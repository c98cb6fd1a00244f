#pragma once

#include "core/analysis/training_state.h"

#include <set>
#include <string>

namespace ckptview {

using KeySet = std::set<std::string, std::less<>>;

/// Sets the optimizer's kind from the keys of its first group and of its state, or leaves it unknown.
void inferKind(Optimizer& optimizer, Value group, const KeySet& stateKeys);

} // namespace ckptview
