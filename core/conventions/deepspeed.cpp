#include "core/conventions/frameworks.h"

namespace ckptview {

/// DeepSpeed, and apex, whose fused optimizers it shares.
Conventions deepSpeedConventions()
{
    return {
        {
            {Term::RankKey, "ds_version ds_config param_shapes"},
            {Term::SchedulerCounter, "last_batch_iteration"},
            {Term::NotAMetric,
                "zero_stage clip_grad partition_count dp_world_size mp_world_size "
                "checkpoint_parallel_dimensions universal_checkpoint_info"},
            {Term::NotASetting,
                "last_batch_iteration cur_iter last_overflow_iter cur_hysteresis skipped_steps "
                "global_samples"},
        },
        {{"FusedAdam", "bias_correction betas", "bias_correction betas eps amsgrad step",
            "step exp_avg exp_avg_sq"}},
    };
}

} // namespace ckptview
