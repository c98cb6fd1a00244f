#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

/// An ONNX model's graph in the form that buildOnnxModel() reads. Throws an Error that names the
/// file if it is of another format, or too damaged for its graph to be whole.
Datum::Map graphFileOf(const Checkpoint& model);

} // namespace ckptview
