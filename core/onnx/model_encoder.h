#pragma once

#include "core/onnx/tensor_encoder.h"

namespace ckptview::onnx {

struct EncodedModel {
    Draft message;
    /// Those of the main graph.
    std::size_t nodes = 0;
    std::vector<std::string> warnings;
};

/// Checks a graph file against the operators' schemas and encodes it as a ModelProto.
/// Throws a FormatError that names the node or the tensor at fault.
EncodedModel encodeModel(Value description, TensorEncoder& tensors);

} // namespace ckptview::onnx
