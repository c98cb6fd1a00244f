#pragma once

#include "core/formats/onnx/onnx_message.h"
#include "core/model/array.h"

namespace ckptview::onnx {

/// Opens the file of external data that a tensor names; throws FormatError if it cannot.
using ExternalOpener = std::function<SourcePtr(const std::string& location)>;

struct StoredTensor {
    std::string name;
    Array array;
    /// The elements of a string tensor.
    std::vector<ProtoField> strings;
};

/// Locates a TensorProto's values without reading them. A fault in it gives an absent array.
StoredTensor locateTensor(ProtoFile& file, const ProtoField& message, const ExternalOpener& openExternal);

/// The dense view of a SparseTensorProto.
Array sparseView(const Array& values, const Array& indices, const Shape& shape);

/// A tensor of strings, which is listed without values.
Array stringArray(Shape shape);

} // namespace ckptview::onnx
