#include "core/io/checked.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"
#include "core/weights/codes.h"
#include "core/weights/scale_grid.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// The packed formats. Those that keep the weight's shape are in scaled.cpp.
bool isCompressedTensors(Layer& layer)
{
    if (layer.name != "weight_packed") {
        return false;
    }
    layer.take({"weight_packed", "weight_scale", "weight_shape", "weight_zero_point", "weight_g_idx",
        "weight_global_scale"});
    layer.scheme = "compressed-tensors";
    return true;
}

/// Rows are padded to whole words, so for a narrow layer only the config can tell the bits.
std::uint64_t bitsOfPacked(const Layer& layer, std::uint64_t columns, std::uint64_t words)
{
    std::set<std::uint64_t> declared;
    for (const auto& [name, group] : layer.settings["config_groups"].members()) {
        if (const auto bits = group["weights"]["num_bits"].integer()) {
            declared.insert(*bits);
        }
    }
    std::vector<std::uint64_t> fitting;
    for (std::uint64_t bits = 1; bits <= 8; ++bits) {
        if (ceilDivide(columns * bits, 32) == words && (declared.empty() || declared.contains(bits))) {
            fitting.push_back(bits);
        }
    }
    if (fitting.empty()) {
        layer.refuse("weight_packed", fmt::format("rows of {} codes", columns));
    }
    if (fitting.size() > 1) {
        throw NotDecoded("neither the shapes nor a config tell how many bits a code has");
    }
    return fitting.front();
}

// W = (field - 2^(bits - 1) - zero point) * scale. The zero points have the same offset, and are packed
// along the outputs.
MatrixPtr decodePackedIntegers(Layer& layer, const ArrayPtr& words)
{
    const auto sizes = layer.required("weight_shape", 1);
    Shape shape;
    if (isInteger(sizes->dtype) && sizes->elements == words->shape.size()) {
        for (const double size : TensorReader(*sizes).readDoubles(0, sizes->elements)) {
            shape.push_back(static_cast<std::uint64_t>(std::clamp(size, 0.0, 0x1p56)));
        }
    }
    if (shape.empty() || !std::equal(shape.begin(), shape.end() - 1, words->shape.begin())) {
        layer.refuse("weight_shape", "the sizes of what is packed in " + shapeText(words->shape));
    }
    const auto bits = bitsOfPacked(layer, shape.back(), words->shape.back());
    layer.scheme += fmt::format(" int{}", bits);
    layer.shape = shape;

    const Packing packing{.bits = bits, .offset = -static_cast<float>(1U << (bits - 1))};
    auto grid = gridOfScale(layer, "weight_scale");
    const auto groups = layer.settings["config_groups"].members();
    const bool isAsymmetric = !groups.empty() && std::ranges::all_of(groups, [](const Member& group) {
        const auto symmetric = group.value["weights"]["symmetric"];
        return symmetric.is(Kind::Bool) && !symmetric.isTrue();
    });
    if (const auto zeros =
            isAsymmetric ? layer.required("weight_zero_point") : layer.optional("weight_zero_point")) {
        grid.zeros = zeros->dtype == DType::Int32
            ? codesDownColumns(zeros, grid.scales->rows() / grid.stacked, packing)
            : matrixOf(zeros, grid.scales->columns());
    }
    grid.columnCells = layer.optional("weight_g_idx");
    return scaledMatrix(codesAlongRows(words, rowsOf(shape), shape.back(), packing), std::move(grid));
}

// NVFP4: W = E2M1 * float8 scale / global scale, in groups of 16. MXFP4: W = E2M1 * 2^(scale - 127), in
// groups of 32.
MatrixPtr decodePackedFloats(Layer& layer, const ArrayPtr& bytes)
{
    auto shape = bytes->shape;
    shape.back() *= 2;
    layer.shape = shape;
    const auto scales = layer.required("weight_scale", shape.size());
    const bool isMx = scales->dtype == DType::UInt8 || scales->dtype == DType::Float8E8M0;
    layer.scheme += isMx ? " mxfp4" : " nvfp4";
    return scaledMatrix(
        codesAlongRows(bytes, rowsOf(shape), shape.back(), packingOfFloats(DType::Float4E2M1)),
        {.scales = isMx ? bytesAsFloats(scales, DType::Float8E8M0)
                        : dividedMatrix(matrixOf(scales), matrixOf(layer.required("weight_global_scale"))),
            .cellColumns = isMx ? 32U : 16U});
}

MatrixPtr decodeCompressedTensors(Layer& layer)
{
    const auto refuseUnknown = [](Value holder) {
        if (const auto& format = holder["format"].text(); !isOneOf(format,
                {"", "dense", "mixed-precision", "pack-quantized", "nvfp4-pack-quantized",
                    "mxfp4-pack-quantized", "int-quantized", "float-quantized", "naive-quantized",
                    "mxfp8-quantized"})) {
            throw NotDecoded(fmt::format("compressed-tensors' {} format is not decoded", printable(format)));
        }
    };
    refuseUnknown(layer.settings);
    for (const auto& group : layer.settings["config_groups"].members()) {
        refuseUnknown(group.value);
    }
    const auto words = layer.required("weight_packed");
    if (words->shape.size() < 2 || (words->dtype != DType::Int32 && words->dtype != DType::UInt8)) {
        layer.refuse("weight_packed", "a matrix of int32 or uint8");
    }
    return words->dtype == DType::Int32 ? decodePackedIntegers(layer, words)
                                        : decodePackedFloats(layer, words);
}

} // namespace

Scheme compressedTensorsScheme()
{
    return {isCompressedTensors, decodeCompressedTensors};
}

} // namespace ckptview
