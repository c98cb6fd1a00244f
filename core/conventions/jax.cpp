#include "core/conventions/frameworks.h"

namespace ckptview {

/// Flax (linen and nnx), Haiku, optax and T5X.
Conventions jaxConventions()
{
    return {
        .terms = {
            {Term::PortableName,
                "scale=weight embedding=weight w=weight b=bias offset=bias mean=running_mean "
                "var=running_var"},
            {Term::KernelName, "w"},
            {Term::ParameterTree, "params target"},
            {Term::BufferTree, "batch_stats cache constants immutable spectral_stats fp8_metas quant_stats"},
            {Term::StateTree, "state model_state net_state network_state mutables flax_mutables"},
            {Term::OptimizerTree,
                "opt_state opt_states optstate optimizer_state optim_state tx_state param_states"},
            {Term::OptimizerField, "hyperparams inner_state inner_states inner_opt_state"},
            {Term::TreeBookkeeping, "rng rngs rng_key prng_key dropout_rng intermediates dynamic_scale"},
            {Term::TreeCounter, "count gradient_step step"},
            {Term::TreeSlot,
                "mu nu nu_max trace ema sum_of_squares e_g e_x v v_row v_col acc_grads grad_ema grad_sq_ema"},
            {Term::TreeSecondMoment, "nu nu_max sum_of_squares e_g e_x v_row v_col grad_sq_ema"},
            {Term::LossScale, "dynamic_scale/scale loss_scale"},
            // optax saves no class, and adamw, lamb, yogi and others have the state of adam.
            {Term::TreeOptimizer,
                "v_row=Adafactor nu_max=AMSGrad e_g=Adadelta sum_of_squares=Adagrad mu+nu+count=Adam-like "
                "grad_sq_ema=Adam-like nu=RMSprop-like trace=Momentum"},
        }};
}

} // namespace ckptview
