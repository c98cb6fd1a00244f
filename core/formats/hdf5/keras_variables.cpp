#include "core/formats/hdf5/keras_variables.h"

#include "core/io/text.h"

#include <algorithm>
#include <array>
#include <cstddef>

namespace ckptview::hdf5 {
namespace {

struct LayerRow {
    /// In lower case, without underscores or the number of axes.
    std::string_view classes;
    /// In the order in which they are saved.
    std::string_view variables;
};

constexpr auto kLayerRows = std::to_array<LayerRow>({
    {"dense einsumdense conv convtranspose depthwiseconv", "kernel bias"},
    {"separableconv", "depthwise_kernel pointwise_kernel bias"},
    {"embedding", "embeddings"},
    {"reversibleembedding", "embeddings reverse_embeddings"},
    {"lstmcell grucell simplernncell convlstmcell", "kernel recurrent_kernel bias"},
    {"layernormalization groupnormalization", "gamma beta"},
    {"rmsnormalization", "scale"},
    {"spectralnormalization", "kernel vector_u"},
    {"prelu", "alpha"},
    {"normalization", "mean variance count"},
});

bool isOff(Value setting)
{
    return setting.is(Kind::Bool) && !setting.isTrue();
}

/// What quantize() makes of a layer whose variables were `plain`; empty if it is not quantized.
std::vector<std::string_view> quantizedNames(
    const std::vector<std::string_view>& plain, const std::vector<Member>& variables)
{
    const auto count = variables.size();
    if (plain.empty() || count < 2
        || std::ranges::any_of(variables, [](const Member& each) { return each.value.array() == nullptr; })) {
        return {};
    }
    const auto& first = *variables[0].value.array();
    const auto& second = *variables[1].value.array();
    std::string_view text;
    if (plain.front() == "embeddings" && first.dtype == DType::Int8) {
        text = second.shape.size() < 2
            ? "embeddings embeddings_scale reverse_embeddings reverse_embeddings_scale"
            : "embeddings embeddings_scale embeddings_zero g_idx reverse_embeddings reverse_embeddings_scale "
              "reverse_embeddings_zero";
        auto names = split(text, ' ');
        names.resize(std::min(count, names.size()));
        return names.size() == count ? names : std::vector<std::string_view>();
    }
    if (plain != std::vector<std::string_view>{"kernel", "bias"}) {
        return {};
    }
    if (count >= 4 && (first.dtype == DType::UInt8 || second.dtype == DType::UInt8)) {
        text = count == (first.dtype == DType::UInt8 ? 4U : 5U)
            ? "bias quantized_kernel kernel_scale kernel_zero g_idx"
            : "bias quantized_kernel kernel_scale kernel_zero awq_scales g_idx";
    } else if (isInteger(first.dtype)) {
        text = count < 4 ? "kernel bias kernel_scale" : "kernel bias kernel_scale kernel_zero g_idx";
    } else if (count >= 7 && variables[count - 2].value.array()->shape.empty()) {
        text = "kernel bias inputs_scale inputs_amax_history kernel_scale kernel_amax_history "
               "outputs_grad_scale outputs_grad_amax_history";
    } else {
        return {};
    }
    auto names = split(text, ' ');
    if (count < names.size()) {
        std::erase(names, "bias");
    }
    return names.size() == count ? names : std::vector<std::string_view>();
}

} // namespace

std::string foldedClass(std::string_view name)
{
    auto folded = lowered(lastPart(name, '>'));
    std::erase(folded, '_');
    return folded;
}

std::vector<std::string_view> variablesOfClass(std::string folded)
{
    if (const auto digit = folded.find_first_of("123");
        digit != std::string::npos && folded[digit + 1] == 'd') {
        folded.erase(digit, 2);
    }
    for (const auto& row : kLayerRows) {
        if (const auto classes = split(row.classes, ' ');
            std::ranges::find(classes, folded) != classes.end()) {
            return split(row.variables, ' ');
        }
    }
    return {};
}

std::vector<std::string_view> variableNames(
    std::string_view className, Value settings, const std::vector<Member>& variables)
{
    const auto folded = foldedClass(className);
    const auto count = variables.size();
    auto names = variablesOfClass(folded);
    if (auto quantized = quantizedNames(names, variables); !quantized.empty()) {
        return quantized;
    }
    if (folded == "spectralnormalization" && count == 1) {
        return {"vector_u"};
    }
    if (folded.ends_with("batchnormalization") && count >= 2 && count <= 7) {
        names = {"gamma", "beta", "moving_mean", "moving_variance", "moving_stddev", "renorm_mean",
            "renorm_stddev"};
        names.resize(count > 4 ? 7 : 4);
    } else if (names.empty() || names.front() != "gamma") {
        const auto* first = variables.front().value.array();
        return count <= names.size() && first != nullptr && !isInteger(first->dtype)
            ? names
            : std::vector<std::string_view>();
    }
    if (count + 2 == names.size()) {
        names.erase(names.begin(), names.begin() + 2);
    } else if (count + 1 == names.size()) {
        names.erase(names.begin());
        names.front() = isOff(settings["scale"])                            ? "beta"
            : isOff(settings["center"]) || settings["rms_scaling"].isTrue() ? "gamma"
                                                                            : "";
    }
    return names.size() == count ? names : std::vector<std::string_view>();
}

bool isUntrained(std::string_view name, const Array& array, std::string_view layerClass)
{
    // float8's kernel_scale is one number, which the optimizer updates.
    const bool isQuantizerPart = !array.shape.empty()
        && isOneOf(name,
            {"kernel_scale", "kernel_zero", "zero_point", "g_idx", "awq_scales", "embeddings_scale",
                "embeddings_zero", "reverse_embeddings_scale", "reverse_embeddings_zero"});
    return isQuantizerPart || name.starts_with("moving_") || name.starts_with("renorm_")
        || name.ends_with("running_mean") || name.ends_with("running_std")
        || isOneOf(name, {"vector_u", "idf_weights"}) || foldedClass(layerClass) == "normalization";
}

} // namespace ckptview::hdf5
