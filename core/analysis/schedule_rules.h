#pragma once

#include "core/analysis/training_state.h"

#include <functional>
#include <optional>
#include <string>

namespace ckptview {

/// One group's learning rate as a function of the scheduler's step.
struct RateRule {
    std::function<double(double step)> rateAt;
    /// How far it is worth drawing.
    double horizon = 0;
    /// The horizon is the schedule's own last step.
    bool ends = false;
    /// Where a scheduler scales the rate that it finds, as chained ones do: the level that it scales towards.
    std::optional<double> floor;
};

/// These throw Error, with a sentence that says why the rate is not determined.

/// From the state of a scheduler of torch.optim. `settings` are those of the optimizer's group, if known.
RateRule torchRule(
    const std::string& kind, const Datum& state, std::size_t group, const ParamGroup* settings, double now);
/// From the arguments of Hugging Face's Trainer.
RateRule trainerRule(Value arguments, double totalSteps, double baseRate);
/// Such as "cosine"; "" if the arguments name none.
std::string trainerScheduleOf(Value arguments);

/// The entry for one group in a list such as `base_lrs`.
std::optional<double> numberOfGroup(const Datum& list, std::size_t group);

} // namespace ckptview
