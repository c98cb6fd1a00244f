#include "core/conventions/frameworks.h"

namespace ckptview {

/// TensorFlow 1 and 2, slim and Sonnet.
Conventions tensorFlowConventions()
{
    return {
        .terms = {
            {Term::PortableName, "weights=weight depthwise_weights=weight biases=bias g=weight"},
            {Term::KernelName, "weights depthwise_weights"},
            {Term::TreeBookkeeping,
                "save_counter _CHECKPOINTABLE_OBJECT_GRAPH .ATTRIBUTES good_steps bad_steps"},
            {Term::NamedSlot,
                "Adam Adam_1 adam_m adam_v AdamW AdamW_1 AdamWeightDecayOptimizer AdamWeightDecayOptimizer_1 "
                "Momentum "
                "RMSProp RMSProp_1 RMSProp_2 Adagrad Adadelta Adadelta_1 Ftrl Ftrl_1 Adafactor Adafactor_1 "
                "Adafactor_2 LAMB LAMB_1 m v vhat"},
            {Term::AdamMean, "Adam"},
            {Term::AdamSquares, "Adam_1"},
            {Term::NamedSetting, "beta1_power beta2_power"},
            {Term::NamedAverage, "ExponentialMovingAverage"},
            {Term::TreeSecondMoment,
                "Adam_1 adam_v AdamW_1 AdamWeightDecayOptimizer_1 RMSProp Adagrad Adadelta Adadelta_1 Ftrl "
                "LAMB_1"},
            {Term::TreeOptimizer,
                "Adam_1=Adam AdamW_1=AdamW adam_v=AdamWeightDecay AdamWeightDecayOptimizer_1=AdamWeightDecay "
                "Momentum=Momentum RMSProp=RMSProp Adagrad=Adagrad Adadelta=Adadelta Ftrl=Ftrl "
                "Adafactor=Adafactor "
                "LAMB_1=LAMB m+v+beta2_power=Adam rms=RMSprop accum_var=Adadelta accumulator+linear=Ftrl "
                "accumulator=Adagrad m+v=Adam-like momentum+nesterov=SGD momentum+decay=SGD"},
        }};
}

} // namespace ckptview
