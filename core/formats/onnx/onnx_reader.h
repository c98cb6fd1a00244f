#pragma once

#include "core/formats/reader.h"

#include <functional>

namespace ckptview {

constexpr std::int64_t kGraphFileVersion = 1;

bool isOnnx(const ByteSource& bytes);

/// The root is one flat Dict of the initializers and the Constant nodes' values, those of sub-graphs
/// and functions included; a name that repeats gets "#2", "#3".
///
/// Checkpoint::graphId becomes the model in the key-value form of docs/onnx.md, with two differences.
/// A tensor is {"name", "tensor": a Tensor value, "from": its key in the root, if it is there}, with
/// "values" only for strings. A string that is very long or not UTF-8 is a Bytes value.
Parsed readOnnx(const Input& input, Checkpoint& checkpoint);

/// For a model whose external data is not beside it yet.
Parsed readOnnxWith(const SourcePtr& bytes, Checkpoint& checkpoint,
    const std::function<SourcePtr(const std::string& location)>& openExternal);

} // namespace ckptview
