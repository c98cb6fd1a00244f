#include "core/formats/onnx/onnx_constants.h"

#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/small_float.h"

#include <cmath>

namespace ckptview::onnx {
namespace {

/// From the least like a weight to the most.
enum class Use : std::uint8_t { Setting, Elementwise, Weight };

Use useOf(std::string_view op, std::size_t position)
{
    const bool steersFirstInput = op.starts_with("Reduce")
        || isOneOf(op,
            {"Clip", "CumSum", "Dropout", "Expand", "Gather", "GatherElements", "GatherND",
                "NonMaxSuppression", "OneHot", "Pad", "Pow", "Reshape", "Resize", "Slice", "Split", "Squeeze",
                "Tile", "TopK", "Trilu", "Unsqueeze", "Upsample"});
    if ((steersFirstInput && position > 0) || (op == "BatchNormalization" && position > 2)
        || isOneOf(
            op, {"ConstantOfShape", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Range"})) {
        return Use::Setting;
    }
    const bool passesMasks = (op == "Attention" && position == 3)
        || isOneOf(op,
            {"Add", "Cast", "CastLike", "Expand", "Identity", "Max", "Min", "Mul", "Slice", "Trilu",
                "Unsqueeze", "Where"});
    return passesMasks ? Use::Elementwise : Use::Weight;
}

bool isInfiniteAt(const Array& array, std::uint64_t index)
{
    const auto width = elementBytes(array.dtype);
    auto bytes = array.strided()->source->readString(array.strided()->offsetBytes + index * width, width);
    bytes.resize(sizeof(double));
    switch (array.dtype) {
    case DType::Float64: return std::isinf(loadAt<double>(bytes, 0));
    case DType::Float32: return std::isinf(loadAt<float>(bytes, 0));
    default: return std::isinf(decodeSmallFloat(array.dtype, loadAt<std::uint32_t>(bytes, 0)));
    }
}

/// A mask's fill value, or a matrix that is infinite in a corner off its diagonal. A vector is
/// never taken for one, since it may be a bias that diverged.
bool isInfiniteMask(const Array& array)
{
    if (!isFloat(array.dtype) || elementBytes(array.dtype) < 2 || array.strided() == nullptr
        || array.elements == 0) {
        return false;
    }
    const auto columns = array.shape.empty() ? 1 : array.shape.back();
    try {
        return (array.elements == 1 || array.elements > columns)
            && (isInfiniteAt(array, columns - 1) || isInfiniteAt(array, array.elements - columns));
    } catch (const FormatError&) {
        return false; // Reading its values will report the damage.
    }
}

} // namespace

void declareBuffers(
    Values& values, const std::vector<ListedTensor>& tensors, const std::vector<ValueId>& nodes)
{
    std::unordered_map<std::string_view, Use> uses;
    for (const auto id : nodes) {
        const auto& op = values[id]["op_type"].text();
        const auto inputs = values[id]["inputs"];
        for (std::size_t position = 0; position < inputs.size(); ++position) {
            auto& use = uses[inputs.at(position).text()];
            use = std::max(use, useOf(op, position));
        }
    }
    // Most exporters keep weights in initializers, but some put every weight in a Constant node.
    const bool weightsAreInitializers = std::ranges::any_of(tensors, [&](const ListedTensor& listed) {
        return !listed.isConstantNode && isFloat(values.array(listed.tensor).dtype);
    });

    for (const auto& listed : tensors) {
        auto& array = values.array(listed.tensor);
        const auto found = uses.find(listed.name);
        const auto use = found == uses.end() ? Use::Weight : found->second;
        const bool isPlainConstant = listed.isConstantNode
            && (array.elements <= 1
                || (weightsAreInitializers && (use != Use::Weight || isInteger(array.dtype))));
        if (array.shapeKnown
            && (isPlainConstant || use == Use::Setting
                || isOneOf(array.dtypeName(), {"int64", "bool", "string"})
                || (use == Use::Elementwise && isInfiniteMask(array)))) {
            array.declared = Declared::Buffer;
        }
    }
}

} // namespace ckptview::onnx
