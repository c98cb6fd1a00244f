#pragma once

#include "core/io/error.h"
#include "core/model/checkpoint.h"
#include "core/weights/matrix.h"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ckptview {

/// A layout that is whole, and that we do not decode. Any other FormatError is a fault of the file.
class NotDecoded : public FormatError {
public:
    using FormatError::FormatError;
};

/// A checkpoint's tensors by path, and which of them some layer has taken.
class StoredTensors {
public:
    explicit StoredTensors(CheckpointPtr stored);

    /// kNoTensor if there is none. The first call builds the index.
    TensorId find(std::string_view path);
    /// The same by the name that a tensor has in its model; of several, the first that is not taken.
    TensorId findVariable(std::string_view name);
    /// The model's settings of quantization, from the config that governs this tensor; absent without any.
    Value settingsFor(const Tensor& tensor);

    struct Subclass {
        Value object;
        std::uint32_t keyStart = 0;
    };
    /// torchao's tensors in a pickle, by path.
    const std::map<std::string, Subclass, std::less<>>& subclasses();
    /// The metadata under this key, or null.
    const std::string* metadata(std::string_view key);

    const CheckpointPtr checkpoint;
    std::vector<bool> isTaken;
    /// Some config speaks of quantization.
    const bool hasSettings;

private:
    std::unordered_map<std::string_view, TensorId> m_ids;
    std::multimap<std::string_view, TensorId> m_variables;
    std::unordered_map<std::string_view, Value> m_settings;
    std::unordered_map<std::string_view, const std::string*> m_metadata;
    std::optional<std::map<std::string, Subclass, std::less<>>> m_subclasses;
};

/// What a scheme makes of the tensors beside one that could be a part of a quantized weight.
struct Layer {
    Layer(StoredTensors& all, TensorId id);

    StoredTensors& stored;
    const Tensor& tensor;
    /// The tensor's path is these two: "model.layers.0.q_proj." and "qweight". A scheme may move the cut.
    std::string stem;
    std::string_view name;
    /// The config's `quantization_config`, or MLX's `quantization`.
    Value settings;

    /// Of the decoded weight; by default the stem and "weight".
    std::string path;
    std::uint32_t keyStart;
    std::string scheme;
    /// Set as soon as it is sure, so that a weight that then proves faulty still counts.
    std::optional<Shape> shape;
    /// The codes first.
    std::vector<TensorId> parts;
    /// The scheme stores any layer as [out, in], also one that the plain model has the other way round.
    bool isAlwaysLinear = false;
    /// What had to be taken for granted, as a sentence.
    std::string_view assumption;

    /// The tensor at the stem and `part`, or null.
    const Array* peek(std::string_view part) const;
    /// Makes parts of those that exist.
    void take(std::initializer_list<std::string_view> names);

    /// Null if there is none. Throws FormatError if it is there and unusable.
    ArrayPtr optional(std::string_view part) const;
    ArrayPtr required(std::string_view part) const;
    /// The same, for a part that must have `rank` axes.
    ArrayPtr required(std::string_view part, std::size_t rank) const;
    /// Throws the FormatError for a part whose dtype or shape is not `expected`.
    [[noreturn]] void refuse(std::string_view part, std::string_view expected) const;
};

/// One way of storing a quantized weight.
struct Scheme {
    /// Whether the layer is its own. If so it has taken the parts, and named the scheme.
    bool (*recognises)(Layer&);
    /// Sets the shape and gives the values. Throws FormatError, or NotDecoded.
    MatrixPtr (*decode)(Layer&);
};

// A file each. decoded_view.cpp lists them.
Scheme bitsAndBytes4BitScheme();
Scheme bitsAndBytesInt8Scheme();
Scheme gptqScheme();
Scheme awqScheme();
Scheme compressedTensorsScheme();
Scheme scaledScheme();
Scheme gptOssScheme();
Scheme torchAoScheme();
Scheme mlxScheme();
Scheme kerasScheme();

/// All but the last axis, and all but the last two.
std::uint64_t rowsOf(const Shape& shape);
std::uint64_t stackedIn(const Shape& shape);

inline bool isFloat8(DType dtype)
{
    return isFloat(dtype) && infoOf(dtype).blockBits == 8 && dtype != DType::Float8E8M0;
}

} // namespace ckptview
