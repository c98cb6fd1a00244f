#include "core/io/checked.h"
#include "core/io/text.h"
#include "core/weights/codes.h"
#include "core/weights/layer.h"
#include "core/weights/scaling.h"

#include <fmt/format.h>

namespace ckptview {

namespace {

// A word holds eight output columns, evens first:
//   nibble  0 1 2 3 4 5 6 7
//   column  0 2 4 6 1 3 5 7
constexpr NibbleOrder kAwqOrder{0, 16, 4, 20, 8, 24, 12, 28};

/// GPTQ has the same names. Its qweight is as wide as the scales, and AWQ's as the zero points.
bool isAwq(Layer& layer)
{
    if (!isOneOf(layer.name, {"qweight", "qzeros"})) {
        return false;
    }
    const auto method = lowered(layer.settings["quant_method"].text());
    const auto* codes = layer.peek("qweight");
    const auto* zeros = layer.peek("qzeros");
    const bool hasItsShapes = codes != nullptr && zeros != nullptr && codes->shape.size() == 2
        && zeros->shape.size() == 2 && codes->shape[1] == zeros->shape[1];
    if (method != "awq" && !(method.empty() && hasItsShapes)) {
        return false;
    }
    layer.take({"qweight", "qzeros", "scales", "scaled_zeros"});
    layer.scheme = "awq int4";
    layer.isAlwaysLinear = true;
    return true;
}

// All is stored transposed: qweight is [in, out / 8], qzeros [groups, out / 8] and scales [groups, out].
MatrixPtr decodeAwq(Layer& layer)
{
    const auto& settings = layer.settings;
    for (const auto* key : {"version", "format"}) {
        if (const auto layout = lowered(settings[key].text()); !isOneOf(layout, {"", "gemm"})) {
            throw NotDecoded(fmt::format("AWQ's {} layout is not decoded", printable(layout)));
        }
    }
    const auto codes = layer.required("qweight", 2);
    if (settings["bits"].integer().value_or(4) != 4 || codes->dtype != DType::Int32
        || settings["backend"].text() == "llm-awq") {
        throw NotDecoded("AWQ is decoded only as 4-bit codes in its gemm layout");
    }
    const auto in = codes->shape[0];
    const auto out = 8 * codes->shape[1];
    layer.shape = {out, in};

    const auto zeros = layer.required("qzeros", 2);
    const auto groups = zeros->shape[0];
    const auto size = settings["group_size"].integer().value_or(0);
    if (in % groups != 0 || (size > 0 && ceilDivide(in, size) != groups)) {
        layer.refuse("qzeros", fmt::format("a row for each group of {} inputs", in));
    }
    return transposedMatrix(scaledMatrix(codesAlongRows(codes, in, out, {.order = kAwqOrder}),
        {.scales = matrixOf(layer.required("scales", 2)),
            .zeros = codesAlongRows(zeros, groups, out, {.order = kAwqOrder}),
            .cellRows = in / groups}));
}

} // namespace

Scheme awqScheme()
{
    return {isAwq, decodeAwq};
}

} // namespace ckptview
