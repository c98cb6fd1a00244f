#include "core/conventions/frameworks.h"

namespace ckptview {

/// GPTQ, AWQ, bitsandbytes, compressed-tensors, scaled float8 and MXFP4.
Conventions quantizerConventions()
{
    return {{
        {Term::PackedWeight,
            "qweight qzeros absmax SCB weight_packed weight_scale weight_scale_inv scale_weight "
            "down_proj_blocks bitsandbytes__nf4 bitsandbytes__fp4"},
        {Term::Buffer, "g_idx"},
    }};
}

} // namespace ckptview
