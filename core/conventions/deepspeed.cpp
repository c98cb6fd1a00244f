#include "core/conventions/frameworks.h"

namespace ckptview {

/// DeepSpeed, and apex, whose fused optimizers it shares.
Conventions deepSpeedConventions()
{
    return {
        {
            {Term::RankKey, "ds_version ds_config param_shapes"},
            {Term::SchedulerCounter, "last_batch_iteration"},
            {Term::NotASetting,
                "last_batch_iteration cur_iter last_overflow_iter cur_hysteresis skipped_steps "
                "global_samples"},
        },
        {{"FusedAdam", "bias_correction betas", "bias_correction betas eps amsgrad step",
            "step exp_avg exp_avg_sq"}},
    };
}

} // namespace ckptview
