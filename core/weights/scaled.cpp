#include "core/weights/codes.h"
#include "core/weights/scale_grid.h"

#include <fmt/format.h>

#include <string>
#include <utility>

namespace ckptview {

namespace {

/// Under transformers' method "fp8", int8 holds two FP4 codes a byte.
bool holdsFp4Pairs(const Layer& layer)
{
    const auto dtype = layer.tensor.array->dtype;
    return dtype == DType::Float4E2M1Pair
        || (dtype == DType::Int8
            && (layer.settings["quant_method"].text() == "fp8"
                || layer.peek(std::string(layer.name) + "_scale_inv") != nullptr));
}

/// As compressed-tensors, DeepSeek and ComfyUI name it. Despite its name, "_scale_inv" multiplies too.
std::string scaleNameOf(const Layer& layer)
{
    const std::string codes(layer.name);
    for (const auto& name : {codes + "_scale", codes + "_scale_inv", "scale_" + codes}) {
        if (layer.peek(name) != nullptr) {
            return name;
        }
    }
    return codes == "weight" && (isFloat8(layer.tensor.array->dtype) || holdsFp4Pairs(layer))
            && layer.peek("scale") != nullptr
        ? "scale"
        : "";
}

/// Float8 or int8 in the weight's own shape. Fused experts have other names than "weight".
bool isScaled(Layer& layer)
{
    const auto& array = *layer.tensor.array;
    const bool isWeight = layer.name == "weight"
        && (array.dtype == DType::Int8 || array.dtype == DType::UInt8 || !array.shapeKnown);
    const auto scale = isWeight || isFloat8(array.dtype) || holdsFp4Pairs(layer) ? scaleNameOf(layer) : "";
    if (scale.empty()) {
        return false;
    }
    const std::string codes(layer.name);
    layer.path = layer.tensor.path;
    layer.take(
        {codes, scale, codes + "_zero_point", codes + "_g_idx", codes + "_scale_2", codes + "_global_scale"});
    layer.scheme = fmt::format("scaled {}", array.dtypeName());
    return true;
}

// W = (weight - zero point) * scale
MatrixPtr decodeScaled(Layer& layer)
{
    const std::string name(layer.name);
    const auto codes = layer.required(name);
    if (codes->dtype == DType::Float4E2M1Pair) {
        throw NotDecoded("float4_e2m1fn_x2 values are not decoded");
    }
    if (codes->dtype == DType::UInt8 || layer.peek(name + "_scale_2") != nullptr
        || layer.peek(name + "_global_scale") != nullptr) {
        throw NotDecoded("bytes with a weight_scale, as ModelOpt and BitNet pack them, are not decoded");
    }
    if (codes->shape.empty()) {
        layer.refuse(name, "a matrix");
    }
    layer.shape = codes->shape;
    const auto scale = scaleNameOf(layer);
    if (holdsFp4Pairs(layer)) {
        layer.scheme = "scaled fp4";
        layer.shape->back() *= 2;
        return scaledMatrix(codesAlongRows(codes, rowsOf(codes->shape), layer.shape->back(),
                                packingOfFloats(DType::Float4E2M1)),
            gridOfScale(layer, scale));
    }
    const auto scales = layer.required(scale);
    Grid grid;
    auto columns = codes->shape.back();
    if (codes->shape.size() > 3 && scales->elements == codes->shape[0]
        && (scales->shape.size() == 1 || scales->shape[0] == codes->shape[0])) {
        // A convolution, by output channel.
        columns = codes->elements / codes->shape[0];
        grid = {.scales = matrixOf(scales, 1), .cellColumns = columns};
    } else {
        grid = gridOfScale(layer, scale);
    }
    if (const auto zeros = layer.optional(name + "_zero_point")) {
        grid.zeros = matrixOf(zeros, grid.scales->columns());
    }
    grid.columnCells = layer.optional(name + "_g_idx");
    return scaledMatrix(matrixOf(codes, columns), std::move(grid));
}

} // namespace

Scheme scaledScheme()
{
    return {isScaled, decodeScaled};
}

} // namespace ckptview
