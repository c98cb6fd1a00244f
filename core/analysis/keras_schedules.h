#pragma once

#include "core/analysis/schedule_rules.h"

#include <optional>

namespace ckptview {

/// The rate of one of Keras's own schedules, from its config. Nothing for another class, or a config that is
/// not whole.
std::optional<RateRule> kerasRule(const Scheduler& scheduler);

} // namespace ckptview
