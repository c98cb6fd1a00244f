#pragma once

#include <string_view>

namespace ckptview {

/// Whether core/weights knows the layouts of this `quant_method`, in lower case. Another method may use the
/// same names for other things.
bool isDecodedMethod(std::string_view method);

/// Of the last part of a tensor's name: it belongs to a quantized layer or model, and takes no part in a
/// weight.
bool isActivationScale(std::string_view name);
/// It is a part of a quantized weight, and no plain model has it.
bool isQuantizerPart(std::string_view name);

/// Whether transformers builds this weight of this `model_type` as a Conv1D, [in, out]. A quantizer that
/// replaces the layer stores it as a Linear's, [out, in].
bool isConv1DWeight(std::string_view modelType, std::string_view name);

} // namespace ckptview
