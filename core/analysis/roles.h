#pragma once

#include "core/analysis/networks.h"
#include "core/analysis/rules.h"

namespace ckptview {

enum class Role : std::uint8_t { Parameter, Buffer, Optimizer, Ema, Other };

std::string_view nameOf(Role role);

struct RoleVerdict {
    Role role = Role::Other;
    std::string_view reason = "It is outside the model and the optimizers.";
};

/// Parameter or buffer, for each of a network's tensors. `rules` may be null.
std::vector<RoleVerdict> rolesIn(const Checkpoint& checkpoint, const Network& network, const RuleSet* rules);

/// Whether the name is that of a running variance.
bool isRunningVariance(std::string_view name);
bool isRunningStatistic(std::string_view name);

} // namespace ckptview
