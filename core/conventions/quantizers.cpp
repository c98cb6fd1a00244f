#include "core/conventions/quantizers.h"

#include "core/conventions/frameworks.h"
#include "core/io/text.h"

namespace ckptview {

/// GPTQ, AWQ, bitsandbytes, compressed-tensors, scaled float8 and MXFP4.
Conventions quantizerConventions()
{
    return {{
        {Term::PackedWeight,
            "qweight qzeros absmax SCB weight_packed weight_scale weight_scale_inv scale_weight "
            "down_proj_blocks bitsandbytes__nf4 bitsandbytes__fp4"},
        {Term::QuantizationKey,
            "quantization_config compression_config quantization _pre_quantization_dtype"},
        {Term::QuantizationMetadata, "tensor_names _quantization_metadata"},
        {Term::Buffer, "g_idx"},
    }};
}

bool isDecodedMethod(std::string_view method)
{
    return isOneOf(method,
        {"", "bitsandbytes", "bitsandbytes_4bit", "bitsandbytes_8bit", "gptq", "awq", "compressed-tensors",
            "fp8", "mxfp4", "torchao"});
}

bool isActivationScale(std::string_view name)
{
    return isOneOf(name,
        {"input_scale", "input_zero_point", "input_global_scale", "output_scale", "output_zero_point",
            "activation_scale", "q_scale", "k_scale", "v_scale", "kv_scale", "q_zero_point", "k_zero_point",
            "v_zero_point", "scale_input", "scaled_fp8", "comfy_quant"});
}

bool isQuantizerPart(std::string_view name)
{
    return isTerm(Term::PackedWeight, name)
        || isOneOf(name, {"weight_zero_point", "weight_g_idx", "weight_global_scale", "weight_shape"});
}

bool isConv1DWeight(std::string_view modelType, std::string_view name)
{
    return isOneOf(modelType, {"gpt2", "gpt-sw3", "openai-gpt", "imagegpt", "decision_transformer"})
        && isOneOf(lastPart(beforeLast(name, '.'), '.'), {"c_attn", "q_attn", "c_proj", "c_fc"});
}

} // namespace ckptview
