#include "core/conventions/frameworks.h"

namespace ckptview {

Conventions timmConventions()
{
    return {
        {
            {Term::Buffer, "relative_position_index relative_coords_table"},
            {Term::GroupBookkeeping, "lr_scale"},
            {Term::SecondMoment, "exp_avg_var exp_avg_sq_r exp_avg_sq_c grad_sum_sq"},
        },
        {
            {"AdamP", "wd_ratio betas", "betas eps delta wd_ratio nesterov caution",
                "step exp_avg exp_avg_sq"},
            {"SGDP", "wd_ratio dampening", "momentum dampening nesterov eps delta wd_ratio caution",
                "momentum"},
            {"LARS", "trust_coeff", "momentum dampening nesterov trust_coeff eps trust_clip always_adapt",
                "momentum_buffer"},
            {"LARS", "trust_coefficient", "momentum dampening nesterov trust_coefficient eps",
                "mu momentum_buffer"},
            {"LAMB", "trust_clip betas",
                "bias_correction betas eps grad_averaging max_grad_norm trust_clip always_adapt caution "
                "decoupled_decay corrected_weight_decay max_lr_snapshot step",
                "step exp_avg exp_avg_sq"},
            {"Adan", "no_prox", "betas eps no_prox caution step max_grad_norm",
                "exp_avg exp_avg_diff exp_avg_sq neg_pre_grad pre_grad"},
            {"AdaBelief", "rectify",
                "betas eps amsgrad degenerated_to_sgd decoupled_decay rectify fixed_decay buffer",
                "step exp_avg exp_avg_var max_exp_avg_var"},
            {"ADOPT", "clip_exp",
                "betas eps clip_exp decoupled corrected_weight_decay max_lr_snapshot caution",
                "step exp_avg exp_avg_sq"},
            {"MARS", "mars_type", "betas eps mars_type gamma optimize_1d lr_1d_factor betas_1d caution",
                "step exp_avg exp_avg_sq last_grad"},
            {"LaProp", "exp_avg_lr_1", "betas eps caution corrected_weight_decay max_lr_snapshot",
                "step exp_avg exp_avg_lr_1 exp_avg_lr_2 exp_avg_sq"},
            {"MADGRAD", "grad_sum_sq", "eps momentum decoupled_decay", "step grad_sum_sq s x0"},
            {"RMSpropTF", "lr_in_momentum",
                "momentum alpha eps centered decoupled_decay corrected_weight_decay max_lr_snapshot "
                "lr_in_momentum caution",
                "step square_avg momentum_buffer grad_avg"},
            {"Lion", "betas exp_avg", "betas caution corrected_weight_decay max_lr_snapshot", "exp_avg"},
            // Several of its optimizers have these keys, so they settle no kind.
            {"", "clipping_threshold", "clipping_threshold schedule_decay unscaled_wd conv_mode", ""},
        },
    };
}

} // namespace ckptview
