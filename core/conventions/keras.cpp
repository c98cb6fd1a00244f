#include "core/conventions/frameworks.h"

#include <array>

namespace ckptview {

Conventions kerasConventions()
{
    return {.terms = {
                {Term::PortableName,
                    "kernel=weight depthwise_kernel=weight gamma=weight embeddings=weight beta=bias "
                    "moving_mean=running_mean moving_variance=running_var"},
                {Term::InnerLayerName,
                    "lstm_cell=cell gru_cell=cell simple_rnn_cell=cell query_dense=query key_dense=key "
                    "value_dense=value "
                    "output_dense=attention_output forward_lstm=forward_layer backward_lstm=backward_layer "
                    "forward_gru=forward_layer backward_gru=backward_layer"},
                {Term::KernelName, "kernel depthwise_kernel pointwise_kernel recurrent_kernel"},
                {Term::TreeBookkeeping, "keras_api metrics _metrics seed_generator seed_generator_state"},
                {Term::TreeCounter, "iteration iterations iter"},
                {Term::TreeRate, "learning_rate lr"},
                {Term::TreeSecondMoment,
                    "velocity velocity_hat vhat v rms accumulator accumulated_grad accumulated_delta_var "
                    "accum_grad accum_var"},
                {Term::AdamMean, "momentum m"},
                {Term::AdamSquares, "velocity v"},
                {Term::AdamLargest, "velocity_hat vhat"},
                {Term::LossScale, "dynamic_scale current_loss_scale"},
            }};
}

std::span<const KerasOptimizer> kerasOptimizers()
{
    static constexpr auto kOptimizers = std::to_array<KerasOptimizer>({
        {"Adam", "momentum+velocity velocity_hat?amsgrad"},
        {"AdamW", "momentum+velocity velocity_hat?amsgrad"},
        {"Nadam", "momentum+velocity"},
        {"Lamb", "momentum+velocity"},
        {"ScheduleFreeAdamW", "momentum+velocity"},
        {"Adamax", "momentum+norm"},
        {"SGD", "momentum?momentum"},
        {"RMSprop", "velocity momentum?momentum average_gradient?centered"},
        {"Adagrad", "accumulator"},
        {"Adadelta", "accumulated_grad+accumulated_delta_var"},
        {"Ftrl", "accumulator+linear"},
        {"Lion", "momentum"},
        // What these keep depends on the parameter.
        {"Adafactor", ""},
        {"Muon", ""},
        {"AdamWeightDecay", ""},
    });
    return kOptimizers;
}

} // namespace ckptview
