#include "core/conventions/frameworks.h"

namespace ckptview {

Conventions pyTorchConventions()
{
    return {
        {
            {Term::Wrapper, "module _orig_mod _fsdp_wrapped_module _checkpoint_wrapped_module _fpw_module"},
            {Term::FlatShard, "flat_param _flat_param"},
            {Term::RunningStatistic, "num_batches_tracked"},
            {Term::RunningVariance, "running_var"},
            {Term::Buffer,
                "weight_u n_averaged min_val max_val zero_point fake_quant_enabled observer_enabled "
                "pos_weight"},
            {Term::AverageCounter, "n_averaged"},
            {Term::SchedulerKey,
                "_milestones=SequentialLR _schedulers=ChainedScheduler patience=ReduceLROnPlateau "
                "total_steps=OneCycleLR max_lrs=CyclicLR T_0=CosineAnnealingWarmRestarts "
                "T_max=CosineAnnealingLR milestones=MultiStepLR step_size=StepLR start_factor=LinearLR "
                "power=PolynomialLR factor=ConstantLR lr_lambdas=LambdaLR gamma=ExponentialLR"},
            {Term::SchedulerCounter, "last_epoch _step_count"},
            {Term::GroupBookkeeping,
                "params param_names lr weight_decay initial_lr max_lr min_lr base_momentum max_momentum "
                "swa_lr maximize foreach capturable differentiable fused"},
            {Term::SecondMoment,
                "exp_avg_sq max_exp_avg_sq square_avg acc_delta sum row_var col_var variance"},
            {Term::AdamMean, "exp_avg"},
            {Term::AdamSquares, "exp_avg_sq"},
            {Term::AdamLargest, "max_exp_avg_sq"},
            {Term::RowFactor, "row_var"},
            {Term::ColumnFactor, "col_var"},
            {Term::OlderName,
                "weight_g=parametrizations.weight.original0 weight_v=parametrizations.weight.original1"},
            {Term::NotASetting,
                "params param_names last_epoch _last_lr _step_count _get_lr_called_within_step _is_initial "
                "T_cur T_i best num_bad_epochs cooldown_counter _growth_tracker"},
        },
        {
            {"Muon", "ns_steps", "momentum nesterov ns_coefficients eps ns_steps adjust_lr_fn",
                "momentum_buffer", true},
            {"LBFGS", "history_size",
                "max_iter max_eval tolerance_grad tolerance_change history_size line_search_fn",
                "func_evals n_iter d t old_dirs old_stps ro H_diag prev_flat_grad prev_loss al", true},
            {"Adafactor", "beta2_decay", "beta2_decay eps d", "step row_var col_var variance", true},
            {"NAdam", "momentum_decay", "betas eps momentum_decay decoupled_weight_decay",
                "step mu_product exp_avg exp_avg_sq", true},
            {"ASGD", "lambd", "lambd alpha t0", "step eta mu ax", true},
            {"Rprop", "etas", "etas step_sizes", "step prev step_size", true},
            {"Adadelta", "rho", "rho eps", "step square_avg acc_delta", true},
            {"Adagrad", "lr_decay", "lr_decay eps initial_accumulator_value", "step sum", true},
            // The cyclic schedulers add "momentum" where there are no betas.
            {"RMSprop", "centered", "momentum alpha eps centered", "step square_avg momentum_buffer grad_avg",
                true},
            {"SGD", "nesterov", "momentum dampening nesterov", "momentum_buffer", true},
            {"SGD", "dampening", "momentum dampening", "momentum_buffer", true},
            {"Adamax", "exp_inf", "betas eps", "step exp_avg exp_inf", true},
            {"Adam", "amsgrad", "betas eps amsgrad decoupled_weight_decay",
                "step exp_avg exp_avg_sq max_exp_avg_sq", true},
            {"RAdam", "betas decoupled_weight_decay", "betas eps decoupled_weight_decay",
                "step exp_avg exp_avg_sq", true},
            {"Adam", "betas exp_avg_sq", "betas eps", "step exp_avg exp_avg_sq", true},
        },
    };
}

} // namespace ckptview
