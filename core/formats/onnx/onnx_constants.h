#pragma once

#include "core/formats/onnx/onnx_graph.h"

namespace ckptview::onnx {

/// ONNX stores weights and plain constants alike. This declares as buffers those that the graph
/// shows to be no weights: shapes, bounds, running statistics, attention masks.
void declareBuffers(
    Values& values, const std::vector<ListedTensor>& tensors, const std::vector<ValueId>& nodes);

} // namespace ckptview::onnx
