#include "core/io/checked.h"
#include "core/io/text.h"
#include "core/weights/codes.h"
#include "core/weights/layer.h"
#include "core/weights/scaling.h"

#include <fmt/format.h>

#include <utility>

namespace ckptview {

namespace {

bool isGptq(Layer& layer)
{
    if (!isOneOf(layer.name, {"qweight", "qzeros"})) {
        return false;
    }
    const auto* codes = layer.peek("qweight");
    if ((codes != nullptr && isFloat(codes->dtype))
        || (!layer.settings
            && (codes == nullptr ? 0 : 1) + (layer.peek("qzeros") == nullptr ? 0 : 1)
                    + (layer.peek("scales") == nullptr ? 0 : 1)
                < 2)) {
        return false;
    }
    layer.take({"qweight", "qzeros", "scales", "g_idx"});
    layer.scheme = "gptq";
    layer.isAlwaysLinear = true;
    return true;
}

// All is stored transposed. qweight is [in * bits / 32, out], with the codes down its columns; qzeros is
// [groups, out * bits / 32], with the zero points less one along its rows; scales is [groups, out].
MatrixPtr decodeGptq(Layer& layer)
{
    const auto& settings = layer.settings;
    const auto format =
        lowered((settings["checkpoint_format"] ? settings["checkpoint_format"] : settings["format"]).text());
    if (!isOneOf(format, {"", "gptq", "gptq_v2"}) || settings["is_marlin_format"].isTrue()) {
        throw NotDecoded(
            fmt::format("GPTQ's {} layout is not decoded", format.empty() ? "marlin" : printable(format)));
    }
    const auto codes = layer.required("qweight", 2);
    const auto zeros = layer.required("qzeros", 2);
    const auto index = layer.optional("g_idx");
    const auto out = codes->shape[1];
    const auto bits = 32 * zeros->shape[1] / out;
    if (codes->dtype != DType::Int32 || zeros->dtype != DType::Int32) {
        throw NotDecoded("GPTQ codes that are not packed in int32 are not decoded");
    }
    if (bits < 2 || bits > 8
        || (!settings["dynamic"].is(Kind::Dict) && settings["bits"].integer().value_or(0) > 0
            && std::cmp_not_equal(*settings["bits"].integer(), bits))) {
        layer.refuse("qzeros",
            fmt::format("the zero points of {} outputs{}", out,
                settings["bits"] ? " at " + settings["bits"].label() + " bits" : ""));
    }
    layer.scheme = fmt::format("gptq int{}", bits);
    const auto in = index && ceilDivide(checkedProduct(index->elements, bits), 32) == codes->shape[0]
        ? index->elements
        : codes->shape[0] * 32 / bits;
    layer.shape = {out, in};

    const auto groups = zeros->shape[0];
    Grid grid{.scales = matrixOf(layer.required("scales", 2)),
        .zeros =
            codesAlongRows(zeros, groups, out, {.bits = bits, .offset = format == "gptq_v2" ? 0.0F : 1.0F}),
        .rowCells = index};
    if (const auto size = settings["group_size"].integer().value_or(0);
        size > 0 && ceilDivide(in, size) == groups) {
        grid.cellRows = size;
    } else if (!index && in % groups != 0) {
        layer.refuse("qzeros", fmt::format("groups that divide {} inputs", in));
    } else {
        grid.cellRows = ceilDivide(in, groups);
    }
    if (!index && settings["desc_act"].isTrue()) {
        layer.required("g_idx");
    }
    if (!settings) {
        layer.assumption = "No config says which GPTQ format this is, so the zero points are taken as the "
                           "usual one stores them, not as gptq_v2 does.";
    }
    return transposedMatrix(scaledMatrix(codesDownColumns(codes, in, {.bits = bits}), std::move(grid)));
}

} // namespace

Scheme gptqScheme()
{
    return {isGptq, decodeGptq};
}

} // namespace ckptview
