#include "core/formats/json.h"
#include "core/io/checked.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"
#include "core/weights/codes.h"
#include "core/weights/layer.h"
#include "core/weights/scaling.h"

#include <fmt/format.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

constexpr std::string_view kNf4State = ".quant_state.bitsandbytes__nf4";
constexpr std::string_view kFp4State = ".quant_state.bitsandbytes__fp4";
constexpr NibbleOrder kHighNibbleFirst{4, 0, 12, 8, 20, 16, 28, 24};

/// The parts hang below the weight's own name: "weight", "weight.absmax".
bool isBitsAndBytes4Bit(Layer& layer)
{
    const std::string_view key = layer.tensor.key();
    for (const auto end : {kNf4State, kFp4State, std::string_view(".absmax")}) {
        if (!key.ends_with(end)) {
            continue;
        }
        const auto stem =
            std::exchange(layer.stem, layer.tensor.path.substr(0, layer.tensor.path.size() - end.size()));
        if (end == ".absmax" && layer.peek(".quant_map") == nullptr && layer.peek(kNf4State) == nullptr
            && layer.peek(kFp4State) == nullptr) {
            layer.stem = stem;
            return false;
        }
        layer.path = layer.stem;
        layer.isAlwaysLinear = true;
        layer.take(
            {"", ".absmax", ".quant_map", ".nested_absmax", ".nested_quant_map", kNf4State, kFp4State});
        layer.scheme = fmt::format("bitsandbytes {}",
            layer.peek(kNf4State) != nullptr       ? "nf4"
                : layer.peek(kFp4State) != nullptr ? "fp4"
                                                   : "4-bit");
        // From here on the parts have their whole names, for the messages.
        layer.stem.resize(
            layer.stem.size() - lastPart(std::string_view(layer.path).substr(layer.keyStart), '.').size());
        return true;
    }
    return false;
}

std::string quantStateText(const Layer& layer, const std::string& weight)
{
    constexpr std::uint64_t kLongestStateBytes = 64 << 10;
    const auto fp4 = weight + std::string(kFp4State);
    const auto part = layer.peek(fp4) != nullptr ? fp4 : weight + std::string(kNf4State);
    const auto state = layer.required(part);
    if (state->dtype != DType::UInt8 || state->elements > kLongestStateBytes) {
        layer.refuse(part, "a short text in uint8");
    }
    std::string text(state->elements, ' ');
    TensorReader(*state).read(0, text.size(), reinterpret_cast<std::byte*>(text.data()));
    return text;
}

// The weight is one run of codes, whose blocks go across its rows: W = quant_map[code] * absmax[k /
// blocksize]. Quantized in turn, absmax = nested_quant_map[byte] * nested_absmax[j / nested_blocksize] +
// nested_offset.
MatrixPtr decodeBitsAndBytes4Bit(Layer& layer)
{
    const auto weight = layer.path.substr(layer.stem.size());
    const auto text = quantStateText(layer, weight);
    std::optional<JsonDocument> document;
    try {
        document.emplace(text);
    } catch (const FormatError& error) {
        throw FormatError(fmt::format("its quant_state is not JSON: {}", error.what()));
    }
    const auto state = document->root();
    const auto shape = state["shape"].asShape("the shape in its quant_state");
    const auto flat = [&](const char* part) {
        const auto array = layer.required(weight + part);
        if (!isFloat(array->dtype)) {
            layer.refuse(weight + part, "floats");
        }
        return matrixOf(array, array->elements);
    };
    const auto words = layer.required(weight);
    // Checks the shape against the bytes, before anything counts on it.
    codesAlongRows(words, 1, elementCount(shape), {});
    layer.shape = shape;

    Grid grid{.cellColumns = state["blocksize"].asCount("the blocksize in its quant_state")};
    if (const auto absmax = layer.required(weight + ".absmax"); absmax->dtype == DType::UInt8) {
        const auto scales = flat(".nested_absmax");
        const auto offset = state["nested_offset"].number();
        if (!offset) {
            throw FormatError("its quant_state has no nested_offset");
        }
        grid.scales = scaledMatrix(
            codesAlongRows(absmax, 1, absmax->elements, {.bits = 8, .table = flat(".nested_quant_map")}),
            {.scales = scales,
                .biases = constantMatrix(1, scales->columns(), static_cast<float>(*offset)),
                .cellColumns = state["nested_blocksize"].asCount("the nested_blocksize in its quant_state")});
    } else {
        grid.scales = flat(".absmax");
    }
    return scaledMatrix(codesAlongRows(words, 1, elementCount(shape),
                            {.table = flat(".quant_map"), .order = kHighNibbleFirst}),
        std::move(grid));
}

bool isBitsAndBytesInt8(Layer& layer)
{
    if (layer.name != "weight"
        || !(layer.peek("SCB") != nullptr
            || (layer.tensor.array->dtype == DType::Int8 && layer.peek("weight_format") != nullptr))) {
        return false;
    }
    layer.take({"weight", "SCB", "weight_format"});
    layer.scheme = "bitsandbytes int8";
    layer.isAlwaysLinear = true;
    return true;
}

// W = weight[o, i] * SCB[o] / 127
MatrixPtr decodeBitsAndBytesInt8(Layer& layer)
{
    const auto codes = layer.required("weight", 2);
    if (codes->dtype != DType::Int8) {
        layer.refuse("weight", "int8");
    }
    if (const auto format = layer.optional("weight_format");
        format && readScalar(*format).value_or(-1).number() != 0) {
        throw NotDecoded("bitsandbytes' tiled int8 layouts are not decoded");
    }
    layer.shape = codes->shape;
    return scaledMatrix(matrixOf(codes),
        {.scales = dividedMatrix(matrixOf(layer.required("SCB", 1), 1), constantMatrix(1, 1, 127)),
            .cellColumns = codes->shape[1]});
}

} // namespace

Scheme bitsAndBytes4BitScheme()
{
    return {isBitsAndBytes4Bit, decodeBitsAndBytes4Bit};
}

Scheme bitsAndBytesInt8Scheme()
{
    return {isBitsAndBytesInt8, decodeBitsAndBytesInt8};
}

} // namespace ckptview
