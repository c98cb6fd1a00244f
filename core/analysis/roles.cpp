#include "core/analysis/roles.h"

#include "core/analysis/estimators.h"
#include "core/analysis/trees.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <array>
#include <unordered_map>
#include <unordered_set>

namespace ckptview {
namespace {

bool isBufferName(std::string_view name, const Array& array)
{
    const auto last = lastPart(name, '.');
    // GPT-2 calls its causal mask "bias".
    const bool isCausalMask = last == "bias" && array.shape.size() == 4 && array.shape[0] == 1
        && array.shape[1] == 1 && array.shape[2] == array.shape[3] && array.shape[2] > 1
        && hasWord(name, {"att", "attn", "attention", "crossattention"});
    return isRunningStatistic(name) || last.ends_with("_mask") || last.ends_with("alphas_cumprod")
        || isTerm(Term::Buffer, last) || isCausalMask;
}

/// NumPy's strings, or ONNX's.
bool isText(const Array& array)
{
    const std::string_view type = array.foreignDType;
    return lowered(type) == "string"
        || (type.size() > 2 && contains("<>|=", type.substr(0, 1)) && contains("US", type.substr(1, 1)));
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
    return isTerm(Term::RunningVariance, lastPart(name, '.'));
}

bool isRunningStatistic(std::string_view name)
{
    const auto last = lastPart(name, '.');
    return last.starts_with("running_") || last.starts_with("moving_") || isTerm(Term::RunningStatistic, last)
        || isTerm(Term::RunningVariance, last);
}

std::vector<RoleVerdict> rolesIn(const Checkpoint& checkpoint, const Network& network, const RuleSet* rules)
{
    // "weight_v" is a buffer of spectral norm, which also has "weight_u", but a parameter of weight norm.
    std::unordered_set<std::string_view> spectralModules;
    std::unordered_set<std::string_view> quantizedModules;
    // Flax calls a norm's statistics "mean" and "var", and Keras's Normalization "mean" and "variance".
    std::unordered_map<std::string_view, int> statisticsIn;
    const auto isStatistic = [](std::string_view name) {
        return isOneOf(lastPart(name, '.'), {"mean", "var", "variance"});
    };
    const bool isOfTree = isTree(checkpoint);
    const bool isEstimator = !estimatorClassOf(checkpoint).empty();
    for (const auto& name : network.names) {
        if (name.ends_with("weight_u")) {
            spectralModules.insert(beforeLast(name, '.'));
        } else if (lastPart(name, '.') == "zero_point") {
            quantizedModules.insert(beforeLast(name, '.'));
        } else if (isStatistic(name) || (!isOfTree && name.ends_with(".scale"))) {
            ++statisticsIn[beforeLast(name, '.')];
        }
    }

    std::vector<RoleVerdict> verdicts;
    verdicts.reserve(network.tensors.size());
    for (std::size_t i = 0; i < network.tensors.size(); ++i) {
        const auto& name = network.names[i];
        const auto& array = checkpoint.array(network.tensors[i]);
        if (isText(array)) {
            verdicts.push_back({Role::Other, "It holds text."});
        } else if (array.declared == Declared::Parameter) {
            verdicts.push_back({Role::Parameter, "The file marks it as a parameter."});
        } else if (array.declared == Declared::Buffer) {
            verdicts.push_back({Role::Buffer, "The file marks it as a buffer or a constant."});
        } else if (isEstimator && isEstimatorBuffer(name, array)) {
            verdicts.push_back(
                {Role::Buffer, "Inferred: it is a label, an index, a score or private to the estimator."});
        } else if (array.declared == Declared::Frozen) {
            verdicts.push_back({Role::Buffer, "The file marks its layer as frozen."});
        } else if (const auto holds = collectionOf(checkpoint, network.tensors[i]);
            holds != Declared::Nothing) {
            verdicts.push_back(holds == Declared::Parameter
                    ? RoleVerdict{Role::Parameter, "It lies among the parameters."}
                    : RoleVerdict{Role::Buffer, "It lies in the state beside the parameters."});
        } else if (rules != nullptr
            && std::ranges::any_of(rules->buffers, [&](const Rule& rule) { return rule.matches(name); })) {
            verdicts.push_back({Role::Buffer, "Inferred: the group rules call it a buffer."});
        } else if (isBufferName(name, array)
            || (isStatistic(name) && statisticsIn[beforeLast(name, '.')] >= (isOfTree ? 2 : 3))
            || (name.ends_with("weight_v") && spectralModules.contains(beforeLast(name, '.')))
            || (lastPart(name, '.') == "scale" && quantizedModules.contains(beforeLast(name, '.')))) {
            verdicts.push_back(
                {Role::Buffer, "Inferred: it has the name of a running statistic, a mask or the like."});
        } else if (array.dtype == DType::Bool || array.dtype == DType::Int64) {
            verdicts.push_back({Role::Buffer, "Inferred: bool and int64 tensors are not trained."});
        } else if (isOfTree && (array.dtype == DType::Int32 || array.dtype == DType::UInt32)) {
            verdicts.push_back({Role::Buffer, "Inferred: counters and indices are not trained."});
        } else {
            verdicts.push_back({Role::Parameter, "Inferred: nothing marks it as a buffer."});
        }
    }
    return verdicts;
}

} // namespace ckptview
