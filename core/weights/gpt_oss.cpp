#include "core/io/text.h"
#include "core/weights/codes.h"
#include "core/weights/layer.h"
#include "core/weights/scaling.h"

#include <string>
#include <string_view>

namespace ckptview {

namespace {

constexpr std::string_view kBlocksEnd = "_blocks";

bool isGptOss(Layer& layer)
{
    if (!layer.name.ends_with(kBlocksEnd)) {
        return false;
    }
    const auto& array = *layer.tensor.array;
    const std::string weight(layer.name.substr(0, layer.name.size() - kBlocksEnd.size()));
    const bool hasScales = layer.peek(weight + "_scales") != nullptr;
    if (array.shapeKnown ? array.dtype != DType::UInt8 || array.shape.size() != 4
                || !(hasScales || weight.ends_with("_proj"))
                         : !hasScales) {
        return false;
    }
    layer.path = layer.stem + weight;
    layer.take({layer.name, weight + "_scales"});
    layer.scheme = "mxfp4";
    return true;
}

// The blocks are [experts, out, in / 32, 16] and the scales [experts, out, in / 32]: W = E2M1 * 2^(scale -
// 127). The plain model has each expert transposed.
MatrixPtr decodeGptOss(Layer& layer)
{
    const auto blocks = layer.required(layer.name, 4);
    if (blocks->shape[3] != 16) {
        layer.refuse(layer.name, "blocks of 16 bytes");
    }
    const Shape cells(blocks->shape.begin(), blocks->shape.end() - 1);
    const Shape shape{cells[0], 32 * cells[2], cells[1]};
    layer.shape = shape;
    const auto name = layer.path.substr(layer.stem.size()) + "_scales";
    const auto scales = layer.required(name);
    if (scales->shape != cells || (scales->dtype != DType::UInt8 && scales->dtype != DType::Float8E8M0)) {
        layer.refuse(name, "uint8 " + shapeText(cells));
    }
    return transposedMatrix(
        scaledMatrix(codesAlongRows(blocks, rowsOf(cells), shape[1], packingOfFloats(DType::Float4E2M1)),
            {.scales = bytesAsFloats(scales, DType::Float8E8M0), .cellColumns = 32}),
        shape[0]);
}

} // namespace

Scheme gptOssScheme()
{
    return {isGptOss, decodeGptOss};
}

} // namespace ckptview
