#include "core/analysis/roles.h"

#include "core/io/text.h"

#include <array>
#include <unordered_set>

namespace ckptview {
namespace {

bool isBufferName(std::string_view name, const Array& array)
{
    static const std::unordered_set<std::string_view> known{"mask", "position_ids", "token_type_ids",
        "inv_freq", "masked_bias", "relative_position_index", "relative_coords_table", "cos_cached",
        "sin_cached", "freqs_cis", "pe", "tril", "weight_u", "_u", "_v", "n_averaged", "num_updates",
        "anchors", "anchor_grid", "min_val", "max_val", "zero_point", "g_idx", "fake_quant_enabled",
        "observer_enabled", "cluster_size", "ema_cluster_size", "embed_avg", "pixel_mean", "pixel_std",
        "_float_tensor", "pos_weight", "original_inv_freq"};
    const auto last = lastPart(name, '.');
    // GPT-2 calls its causal mask "bias".
    const bool isCausalMask = last == "bias" && array.shape.size() == 4 && array.shape[0] == 1
        && array.shape[1] == 1 && array.shape[2] == array.shape[3] && array.shape[2] > 1
        && containsFolded(name, "att");
    return isRunningStatistic(name) || last.ends_with("_mask") || contains(last, "alphas_cumprod")
        || known.contains(last) || isCausalMask;
}

} // namespace

std::string_view nameOf(Role role)
{
    constexpr auto kNames =
        std::to_array<std::string_view>({"parameter", "buffer", "optimizer", "ema", "other"});
    return kNames.at(static_cast<std::size_t>(role));
}

bool isRunningVariance(std::string_view name)
{
    return isOneOf(lastPart(name, '.'), {"running_var", "moving_variance", "moving_var"});
}

bool isRunningStatistic(std::string_view name)
{
    const auto last = lastPart(name, '.');
    return last.starts_with("running_") || last.starts_with("moving_") || last == "num_batches_tracked";
}

std::vector<RoleVerdict> rolesIn(const Checkpoint& checkpoint, const Network& network, const RuleSet* rules)
{
    // "weight_v" is a buffer of spectral norm, which also has "weight_u", but a parameter of weight norm.
    std::unordered_set<std::string_view> spectralModules;
    for (const auto& name : network.names) {
        if (name.ends_with("weight_u")) {
            spectralModules.insert(beforeLast(name, '.'));
        }
    }

    std::vector<RoleVerdict> verdicts;
    for (std::size_t i = 0; i < network.tensors.size(); ++i) {
        const auto& name = network.names[i];
        const auto& array = checkpoint.array(network.tensors[i]);
        if (array.declared == Declared::Parameter) {
            verdicts.push_back({Role::Parameter, "The file marks it as a parameter."});
        } else if (array.declared == Declared::Buffer) {
            verdicts.push_back({Role::Buffer, "The file marks it as a buffer or a constant."});
        } else if (rules != nullptr
            && std::ranges::any_of(rules->buffers, [&](const Rule& rule) { return rule.matches(name); })) {
            verdicts.push_back({Role::Buffer, "Inferred: the group rules call it a buffer."});
        } else if (isBufferName(name, array)
            || (name.ends_with("weight_v") && spectralModules.contains(beforeLast(name, '.')))) {
            verdicts.push_back(
                {Role::Buffer, "Inferred: it has the name of a running statistic, a mask or the like."});
        } else if (array.dtype == DType::Bool || array.dtype == DType::Int64) {
            verdicts.push_back({Role::Buffer, "Inferred: bool and int64 tensors are not trained."});
        } else {
            verdicts.push_back({Role::Parameter, "Inferred: nothing marks it as a buffer."});
        }
    }
    return verdicts;
}

} // namespace ckptview
