#include "core/io/text.h"
#include "core/weights/codes.h"
#include "core/weights/layer.h"
#include "core/weights/scaling.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

/// Keras divides by the scale of a channel.
class ReciprocalMatrix final : public Matrix {
public:
    explicit ReciprocalMatrix(MatrixPtr matrix)
        : Matrix(matrix->rows(), matrix->columns())
        , m_matrix(std::move(matrix))
    {
    }

    void readBox(const MatrixBox& box, float* out) const override
    {
        m_matrix->readBox(box, out);
        std::transform(out, out + box.size(), out, [](float value) { return 1 / value; });
    }

private:
    MatrixPtr m_matrix;
};

std::string_view kerasNameOf(const Array& array)
{
    return array.variable ? lastPart(array.variable->name, '/') : "";
}

/// The key of the layer's variable `name`, which Keras 3's own format numbers.
std::string kerasKeyOf(const Layer& layer, const std::string& name)
{
    constexpr int kMostVariables = 8;
    for (int i = 0; i < kMostVariables; ++i) {
        if (const auto* array = layer.peek(std::to_string(i));
            array != nullptr && kerasNameOf(*array) == name) {
            return std::to_string(i);
        }
    }
    return name == "kernel_zero" && layer.peek("zero_point") != nullptr ? "zero_point" : name;
}

std::string kerasModeOf(const Layer& layer)
{
    const auto* mode = layer.stored.metadata("quantization_mode");
    return mode != nullptr ? *mode : "";
}

/// TensorFlow's keys may be mere numbers, so only the variables' names show which belong together.
bool takeByVariableNames(Layer& layer, const std::string& name)
{
    const auto& own = layer.tensor.array->variable->name;
    const auto find = [&](const std::string& part) {
        return layer.stored.findVariable(childPath(beforeLast(own, '/'), part));
    };
    if (find(name + "_scale") == kNoTensor) {
        return false;
    }
    layer.take({layer.name});
    for (const auto id : {find(name + "_scale"), find(name + "_zero"), find("g_idx"), find("awq_scales")}) {
        if (id != kNoTensor) {
            layer.parts.push_back(id);
        }
    }
    return true;
}

bool isKerasQuantized(Layer& layer)
{
    const auto& codes = *layer.tensor.array;
    const auto framework = layer.stored.checkpoint->format->framework;
    if ((framework != Framework::Keras && framework != Framework::TensorFlow) || codes.shape.size() < 2
        || (codes.dtype != DType::Int8 && codes.dtype != DType::UInt8)
        || codes.declared == Declared::Optimizer || codes.declared == Declared::Other) {
        return false;
    }
    const std::string name(kerasNameOf(codes) == "quantized_kernel" ? "kernel" : kerasNameOf(codes));
    if (framework == Framework::TensorFlow) {
        if (name.empty() || !takeByVariableNames(layer, name)) {
            return false;
        }
    } else if (const auto number = parseUnsigned(name)) {
        // In a layer of unknown class, only the scale after them marks the codes.
        const auto* next = layer.peek(std::to_string(*number + 1));
        if (next == nullptr || !isFloat(next->dtype)) {
            return false;
        }
        layer.take({layer.name});
    } else if (const auto scale = kerasKeyOf(layer, name + "_scale"); layer.peek(scale) != nullptr) {
        layer.take({layer.name, scale, kerasKeyOf(layer, name + "_zero"), kerasKeyOf(layer, "g_idx"),
            kerasKeyOf(layer, "awq_scales")});
    } else {
        return false;
    }
    const auto mode = kerasModeOf(layer);
    layer.path = layer.tensor.path;
    layer.scheme =
        mode.empty() || contains(mode, ",") ? "keras" : "keras " + printable(mode.substr(0, mode.find('/')));
    return true;
}

// W = codes / scale
MatrixPtr decodeKerasInt8(Layer& layer, const ArrayPtr& codes, const ArrayPtr& scale)
{
    const auto& shape = *(layer.shape = codes->shape);
    if (kerasNameOf(*codes) == "embeddings") {
        return scaledMatrix(matrixOf(codes),
            {.scales = std::make_shared<ReciprocalMatrix>(matrixOf(scale, 1)), .cellColumns = shape.back()});
    }
    // An EinsumDense keeps its scale in the axes of its output, so only their sizes tell which they are.
    auto kept = scale->shape;
    auto sizes = shape;
    std::erase(kept, 1U);
    std::erase(sizes, 1U);
    const bool isTold = scale->shape.size() == 1
        || (kept.size() <= sizes.size() && std::equal(kept.rbegin(), kept.rend(), sizes.rbegin())
            && std::ranges::all_of(kept, [&](auto size) { return std::ranges::count(sizes, size) == 1; }));
    if (!isTold) {
        throw NotDecoded("the shapes of an EinsumDense do not show that its last axes have the scales");
    }
    const auto columns = scale->shape.size() == 1 ? shape.back() : scale->elements;
    return scaledMatrix(matrixOf(codes, columns),
        {.scales = std::make_shared<ReciprocalMatrix>(matrixOf(scale, scale->elements)),
            .cellRows = codes->elements / columns});
}

// W = (codes - zero) * scale, for groups of a kernel's rows or of an embedding's columns
MatrixPtr decodeKerasInt4(Layer& layer, const std::string& name, std::uint64_t groupSize)
{
    static const auto table = matrixOf(std::make_shared<Array>(stridedArray(DType::Int8, {16},
        {.source = memorySource(std::string("\0\1\2\3\4\5\6\7\xf8\xf9\xfa\xfb\xfc\xfd\xfe\xff", 16))})));
    const auto codes = layer.required(layer.name, 2);
    const auto scale = layer.required(kerasKeyOf(layer, name + "_scale"), 2);
    const bool isKernel = name == "kernel";
    const auto columns = isKernel ? scale->shape[1] : layer.required(kerasKeyOf(layer, "g_idx"), 1)->elements;
    auto matrix = scaledMatrix(codesAlongRows(codes, codes->shape[0], columns, {.table = table}),
        {.scales = matrixOf(scale),
            .zeros = matrixOf(layer.required(kerasKeyOf(layer, name + "_zero"), 2)),
            .cellRows = isKernel ? groupSize : 1,
            .cellColumns = isKernel ? 1 : groupSize});
    layer.shape = {codes->shape[0], columns};
    if (containsFolded(codes->variable->layerClass, "einsum")) {
        layer.assumption =
            "The int4 kernel of an EinsumDense is shown as the matrix that Keras flattens it to.";
    }
    return matrix;
}

MatrixPtr decodeKeras(Layer& layer)
{
    const auto codes = layer.required(layer.name);
    const std::string name(kerasNameOf(*codes));
    const auto mode = kerasModeOf(layer);
    if (mode.empty()) {
        throw NotDecoded("no config says how Keras quantized them, and packed int4 may look like int8");
    }
    if (parseUnsigned(name)) {
        throw NotDecoded("the file does not give the class of a quantized layer");
    }
    // A layer inside a class of the user's own may have a mode that the config does not show.
    const bool hasZeros = layer.peek(kerasKeyOf(layer, name + "_zero")) != nullptr;
    if (mode == "int8" && codes->dtype == DType::Int8 && !hasZeros) {
        return decodeKerasInt8(layer, codes, layer.required(kerasKeyOf(layer, name + "_scale")));
    }
    const auto groupSize = mode.starts_with("int4/") ? parseUnsigned(mode.substr(5)).value_or(0) : 0;
    if (groupSize > 0 && groupSize <= UINT32_MAX && codes->dtype == DType::Int8 && hasZeros
        && isOneOf(name, {"kernel", "embeddings"})) {
        return decodeKerasInt4(layer, name, groupSize);
    }
    throw NotDecoded(fmt::format("this layout of Keras' mode \"{}\" is not decoded", printable(mode)));
}

} // namespace

Scheme kerasScheme()
{
    return {isKerasQuantized, decodeKeras};
}

} // namespace ckptview
