#include "core/conventions/frameworks.h"

namespace ckptview {

/// transformers, peft, Diffusers and LeRobot.
Conventions huggingFaceConventions()
{
    return {
        {
            {Term::AdapterWrapper, "base_model.model base_layer"},
            {Term::Buffer,
                "position_ids token_type_ids inv_freq original_inv_freq masked_bias cos_cached sin_cached"},
            {Term::StatisticsWord, "processor preprocessor postprocessor"},
            {Term::LogKey, "log_history stateful_callbacks"},
            {Term::SecondMoment, "exp_avg_sq_row exp_avg_sq_col"},
            {Term::RowFactor, "exp_avg_sq_row"},
            {Term::ColumnFactor, "exp_avg_sq_col"},
            {Term::NotASetting,
                "total_flos best_metric best_global_step best_model_checkpoint num_input_tokens_seen "
                "hub_model_id hub_token distributed_state __cached__setup_devices"},
        },
        {
            {"Adafactor", "relative_step",
                "eps eps_scale clip_threshold decay_rate beta1 scale_parameter relative_step warmup_init "
                "min_dim_size_to_factor caution",
                "step RMS exp_avg exp_avg_sq exp_avg_sq_row exp_avg_sq_col"},
            {"AdamW (transformers)", "correct_bias", "betas eps correct_bias", "step exp_avg exp_avg_sq"},
        },
    };
}

} // namespace ckptview
