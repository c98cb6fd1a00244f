#pragma once

#include "core/analysis/compare/diff.h"

namespace ckptview {

/// What changed, in one line. For two traces, where they diverge.
std::string verdictOf(const Diff& diff);

/// What load_state_dict would say if B's weights were loaded into A's model; "" for traces.
std::string loadStateDictAdvice(const Diff& diff);

} // namespace ckptview
