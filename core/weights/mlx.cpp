#include "core/io/text.h"
#include "core/weights/codes.h"
#include "core/weights/layer.h"
#include "core/weights/scaling.h"

#include <fmt/format.h>

#include <string_view>
#include <utility>

namespace ckptview {

namespace {

bool isMlx(Layer& layer)
{
    const auto& array = *layer.tensor.array;
    if (layer.name != "weight" || (array.shapeKnown && array.dtype != DType::UInt32)
        || (layer.peek("scales") == nullptr && layer.peek("biases") == nullptr)) {
        return false;
    }
    layer.take({"weight", "scales", "biases"});
    layer.scheme = "mlx";
    return true;
}

// Affine: W = field * scale + bias. The other modes hold small floats, with a byte for each group's scale.
MatrixPtr decodeMlx(Layer& layer)
{
    const auto own = layer.settings[beforeLast(std::string_view(layer.stem).substr(layer.keyStart), '.')];
    const auto settings = own.is(Kind::Dict) ? own : layer.settings;
    if (!settings["bits"] || !settings["group_size"]) {
        throw NotDecoded(
            "MLX's shapes do not tell the bits from the size of a group, and no config.json gives them");
    }
    const auto mode = settings["mode"].is(Kind::Text) ? settings["mode"].text() : "affine";
    if (!isOneOf(mode, {"affine", "mxfp4", "nvfp4", "mxfp8"})) {
        throw NotDecoded(fmt::format("MLX's {} mode is not decoded", printable(mode)));
    }
    const auto words = layer.required("weight");
    const auto bits = settings["bits"].asCount("the config's number of bits");
    if (words->shape.size() < 2 || bits < 1 || bits > 8 || words->shape.back() * 32 % bits != 0
        || (mode != "affine" && bits != (mode == "mxfp8" ? 8 : 4))) {
        layer.refuse("weight", fmt::format("rows of {} codes of {} bits", mode, bits));
    }
    auto shape = words->shape;
    shape.back() = shape.back() * 32 / bits;
    layer.shape = shape;
    layer.scheme = mode == "affine" ? fmt::format("mlx int{}", bits) : "mlx " + mode;

    const auto scales = layer.required("scales", shape.size());
    if (mode == "affine" ? !isFloat(scales->dtype) : scales->dtype != DType::UInt8) {
        layer.refuse("scales", mode == "affine" ? "floats" : "uint8");
    }
    Grid grid{.cellColumns = settings["group_size"].asCount("the config's group_size")};
    if (mode == "affine") {
        grid.scales = matrixOf(scales);
        grid.biases = matrixOf(layer.required("biases"));
    } else {
        grid.scales = bytesAsFloats(scales, mode == "nvfp4" ? DType::Float8E4M3 : DType::Float8E8M0);
    }
    return scaledMatrix(mode == "mxfp8"
            ? bytesAsFloats(words, DType::Float8E4M3)
            : codesAlongRows(words, rowsOf(shape), shape.back(),
                  mode == "affine" ? Packing{.bits = bits} : packingOfFloats(DType::Float4E2M1)),
        std::move(grid));
}

} // namespace

Scheme mlxScheme()
{
    return {isMlx, decodeMlx};
}

} // namespace ckptview
