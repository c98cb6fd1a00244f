#include "core/conventions/frameworks.h"

namespace ckptview {

Conventions mindSporeConventions()
{
    return {{
        {Term::RunningVariance, "moving_variance moving_var"},
        {Term::SecondMoment, "moment2 adam_v lamb_v mean_square vhat accum_update"},
        // The first that a file has names the optimizer, so the prefixes that several share come last.
        {Term::FlatState,
            "exp_avg_sq_row_=AdaFactor exp_avg_sq_col_=AdaFactor exp_avg_sq_=AdaFactor "
            "accum_update.=Adadelta linear.=FTRL prev.=Rprop step_size.=Rprop ax_.=ASGD ax.=ASGD mu_=ASGD "
            "eta_=ASGD exp_inf.=Adamax moment1.=Adam moment2.=Adam vhat.=Adam adam_m.=AdamWeightDecay "
            "adam_v.=AdamWeightDecay lamb_m.=Lamb lamb_v.=Lamb stat.=SGD momentum_buf.=SGD "
            "mean_square.=RMSProp mean_grad.=RMSProp moment.=RMSProp max_exp_avg_sq.=Adam exp_avg_sq.=Adam "
            "exp_avg.=Adam moments.=Momentum accum.=Adagrad"},
        {Term::FlatSureState, "moment1. moment2. moments. adam_m. adam_v."},
        {Term::FlatPlainState, "linear. prev. stat. moment. accum. ax. mu_ eta_"},
        {Term::FlatSetting, "momentum beta1_power beta2_power afactor_step state_step step_t"},
        {Term::FlatCounter,
            "global_step step_num epoch_num epoch step loss loss_scale scale_sense current_iterator_step "
            "last_overflow_iterator_step random_op"},
        {Term::ContentHash, "crc_num"},
        {Term::MindSporeName,
            "gamma=weight beta=bias moving_mean=running_mean moving_variance=running_var "
            "embedding_table=weight w=weight"},
    }};
}

} // namespace ckptview
