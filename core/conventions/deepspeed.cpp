#include "core/conventions/frameworks.h"

namespace ckptview {

/// DeepSpeed, and apex, whose fused optimizers it shares.
Conventions deepSpeedConventions()
{
    return {
        {{Term::RankKey, "ds_version ds_config param_shapes"}},
        {{"FusedAdam", "bias_correction betas", "bias_correction betas eps amsgrad step",
            "step exp_avg exp_avg_sq"}},
    };
}

} // namespace ckptview
