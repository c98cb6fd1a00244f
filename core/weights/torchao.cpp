#include "core/formats/json.h"
#include "core/io/checked.h"
#include "core/io/text.h"
#include "core/weights/layer.h"
#include "core/weights/scaling.h"

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

/// In a pickle the parts are the attributes of a subclass of Tensor: "L.weight/qdata".
bool isPickledTorchAo(Layer& layer)
{
    const auto& subclasses = layer.stored.subclasses();
    for (auto path = layer.tensor.parentPath(); !subclasses.empty() && !path.empty();
        path = beforeLast(path, '/')) {
        const auto found = subclasses.find(path);
        if (found == subclasses.end()) {
            continue;
        }
        layer.path = path;
        layer.keyStart = found->second.keyStart;
        layer.stem = layer.path + "/";
        layer.scheme = fmt::format("torchao {}", lastPart(found->second.object.className(), '.'));
        // They were listed one after the other, and the one that led here has the codes.
        const auto& tensors = layer.stored.checkpoint->tensors;
        auto first = static_cast<std::size_t>(&layer.tensor - tensors.data());
        layer.parts = {tensorIdAt(first)};
        while (first > 0 && tensors[first - 1].path.starts_with(layer.stem)) {
            --first;
        }
        for (auto at = first; at < tensors.size() && tensors[at].path.starts_with(layer.stem); ++at) {
            if (at != layer.parts.front() && !layer.stored.isTaken[at]) {
                layer.parts.push_back(tensorIdAt(at));
            }
        }
        return true;
    }
    return false;
}

/// In safetensors they are "L._weight_qdata", and the metadata has the other attributes as JSON.
bool isTorchAo(Layer& layer)
{
    constexpr std::string_view kCodesEnd = "_qdata";
    if (!layer.name.starts_with('_') || !layer.name.substr(1).ends_with(kCodesEnd)) {
        return isPickledTorchAo(layer);
    }
    const std::string weight(layer.name.substr(1, layer.name.size() - kCodesEnd.size() - 1));
    layer.path = layer.stem + weight;
    layer.stem += "_" + weight + "_";
    layer.take({"qdata", "scale", "zero_point", "scale_and_zero", "per_tensor_scale", "act_pre_scale",
        "act_quant_scale", "act_quant_zero_point", "act_per_tensor_scale"});
    layer.scheme = "torchao";
    return true;
}

// W = (qdata - zero_point) * scale, with one of each for a block of block_size.
MatrixPtr decodeTorchAoBlocks(Layer& layer, std::string_view type, Value attributes)
{
    layer.scheme = fmt::format("torchao {}", printable(type));
    if (!isOneOf(type, {"Int8Tensor", "Float8Tensor", "IntxUnpackedToInt8Tensor"})) {
        throw NotDecoded(fmt::format("torchao's {} is not decoded", printable(type)));
    }
    const auto codes = layer.required("qdata");
    const auto& shape = codes->shape;
    if (shape.size() < 2 || (codes->dtype != DType::Int8 && !isFloat8(codes->dtype))) {
        layer.refuse("qdata", "a matrix of int8 or float8");
    }
    layer.shape = shape;
    layer.scheme = fmt::format("torchao {}", codes->dtypeName());
    if (layer.peek("act_pre_scale") != nullptr) {
        throw NotDecoded("torchao's weights that scale their inputs first are not decoded");
    }
    const auto block = attributes["block_size"].asShape("its block_size");
    const auto scales = layer.required("scale");
    if (block.size() != shape.size() || elementCount(block) == 0) {
        throw FormatError(
            fmt::format("its block_size, {}, does not fit {}", shapeText(block), shapeText(shape)));
    }
    Grid grid{.cellRows = block[block.size() - 2], .cellColumns = block.back(), .stacked = stackedIn(shape)};
    if (block == shape) {
        grid = {.cellRows = rowsOf(shape), .cellColumns = shape.back()};
    } else if (stackedIn(block) != 1) {
        throw NotDecoded("torchao's blocks across several matrices are not decoded");
    }
    const auto width = ceilDivide(shape.back(), grid.cellColumns);
    if (scales->elements % width != 0
        || (scales->shape.size() == shape.size() && scales->shape.back() != width)) {
        layer.refuse("scale", fmt::format("one for each {} of {}", shapeText(block), shapeText(shape)));
    }
    grid.scales = matrixOf(scales, width);
    if (const auto zeros = layer.optional("zero_point")) {
        grid.zeros = matrixOf(zeros, width);
    }
    return scaledMatrix(matrixOf(codes), std::move(grid));
}

MatrixPtr decodeTorchAo(Layer& layer)
{
    const auto& subclasses = layer.stored.subclasses();
    if (const auto found = subclasses.find(layer.path); found != subclasses.end()) {
        const auto object = found->second.object;
        return decodeTorchAoBlocks(layer, lastPart(object.className(), '.'), object);
    }
    const auto* text = layer.stored.metadata(std::string_view(layer.path).substr(layer.keyStart));
    if (text == nullptr) {
        throw FormatError(ErrorKind::Missing, "its description in the metadata is missing");
    }
    const JsonDocument document(*text);
    return decodeTorchAoBlocks(layer, document.root()["_type"].text(), document.root()["_data"]);
}

} // namespace

Scheme torchAoScheme()
{
    return {isTorchAo, decodeTorchAo};
}

} // namespace ckptview
