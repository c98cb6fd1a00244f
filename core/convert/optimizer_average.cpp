#include "core/convert/optimizer_average.h"

#include "core/analysis/averages.h"
#include "core/analysis/optimizers.h"
#include "core/analysis/trees.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ckptview {
namespace {

std::string placesOf(const Checkpoint& checkpoint, const std::vector<TensorId>& tensors)
{
    std::vector<std::string> paths;
    paths.reserve(tensors.size());
    for (const auto id : tensors) {
        paths.push_back(checkpoint.tensors[id].path);
    }
    return listed(paths, 2);
}

/// In a chain, optax.ema sees the updates and never the weights.
void refuseAveragedUpdates(const Survey& survey)
{
    std::vector<TensorId> averages;
    for (TensorId id{}; id < survey.checkpoint->tensorCount(); ++id) {
        const auto& facts = survey.facts[id];
        if (facts.slot != nullptr && namesAnAverage(facts.stateKey) && !contains(facts.stateKey, "grad")) {
            averages.push_back(id);
        }
    }
    if (!averages.empty()) {
        throw Error(
            fmt::format("its only average lies in the optimizer's state ({}), where optax.ema averages "
                        "the updates and not the weights; taking every tensor gives it as it was saved",
                placesOf(*survey.checkpoint, averages)));
    }
}

/// Numbered state that fits several readings has a key such as "average or momentum".
bool hasAlternative(std::string_view key, std::string_view wanted)
{
    const auto words = split(key, ' ');
    return std::ranges::find(words, wanted) != words.end();
}

/// One optimizer's state, by whether it is an average of a weight.
struct KeptAverages {
    std::vector<TensorId> named;
    std::vector<TensorId> nameless;
    /// State whose purpose the file does not tell.
    std::vector<TensorId> possible;
    /// The config says that there are averages.
    bool isCertain = false;

    KeptAverages(const Survey& survey, const Optimizer& optimizer)
    {
        const auto usesEma = optimizer.groups.empty() ? Datum() : optimizer.groups.front().setting("use_ema");
        for (const auto id : optimizer.tensors) {
            const auto& facts = survey.facts[id];
            const auto key = facts.stateKey;
            if (key == "average") {
                (facts.slot->parameter == kNoTensor ? nameless : named).push_back(id);
            } else if (usesEma != Datum(false) && survey.checkpoint->array(id).elements > 1
                && (optimizer.groups.empty() || optimizer.groups.front().slots.empty()
                    || key.starts_with("state") || hasAlternative(key, "average"))) {
                possible.push_back(id);
            }
        }
        isCertain = usesEma == Datum(true);
    }
};

std::optional<Selection> withAverages(
    const Survey& survey, const Network& network, const std::vector<TensorId>& averages)
{
    const auto& checkpoint = *survey.checkpoint;
    const auto storageOf = [&](TensorId id) { return std::min(id, checkpoint.tensors[id].tiedTo); };
    std::unordered_map<TensorId, TensorId> averageOf;
    for (const auto id : averages) {
        averageOf.emplace(storageOf(survey.facts[id].slot->parameter), id);
    }
    auto selection = selectNetwork(network);
    std::vector<std::string> plain;
    std::vector<std::string> byOrder;
    for (std::size_t i = 0; i < network.tensors.size(); ++i) {
        const auto found = averageOf.find(storageOf(network.tensors[i]));
        if (found == averageOf.end()) {
            plain.push_back(network.names[i]);
            continue;
        }
        selection.tensors[i] = found->second;
        if (survey.facts[found->second].slot->basis == NameBasis::Order) {
            byOrder.push_back(network.names[i]);
        }
    }
    if (plain.size() == network.tensors.size()) {
        return std::nullopt;
    }
    selection.warnings.emplace_back("These are the averages that the optimizer keeps. If SwapEMAWeights had "
                                    "swapped them at the time of saving, they are the trained weights.");
    if (!byOrder.empty()) {
        selection.warnings.push_back(
            fmt::format("Paired by the model's order, since the averages are only numbered: {} ({}).",
                counted(byOrder.size(), "tensor"), listed(byOrder)));
    }
    selection.warnOfUnaveraged(plain);
    return selection;
}

} // namespace

std::optional<Selection> selectOptimizerAverage(const Survey& survey, const Network& network)
{
    const auto& checkpoint = *survey.checkpoint;
    if (!isTree(checkpoint)) {
        return std::nullopt;
    }
    if (checkpoint.format->framework == Framework::Jax) {
        refuseAveragedUpdates(survey);
        return std::nullopt;
    }
    std::vector<TensorId> averages;
    std::string doubt;
    for (const auto& optimizer : survey.training.optimizers) {
        const KeptAverages kept(survey, optimizer);
        if (!kept.nameless.empty()) {
            throw Error(
                fmt::format("the optimizer keeps averages ({}), but the file does not say which weight "
                            "each belongs to",
                    placesOf(checkpoint, kept.nameless)));
        }
        if (!kept.named.empty() && optimizer.step.number() == 0) {
            doubt = fmt::format("the optimizer has taken no step, so its averages ({}) hold nothing yet",
                placesOf(checkpoint, kept.named));
        } else if (!kept.named.empty()) {
            averages.insert(averages.end(), kept.named.begin(), kept.named.end());
        } else if (!kept.possible.empty()) {
            doubt =
                fmt::format("averages {} among the optimizer's numbered state ({}), but the file does not "
                            "tell them from other state of the same shapes",
                    kept.isCertain ? "lie" : "may lie", placesOf(checkpoint, kept.possible));
        }
    }
    if (auto selection = withAverages(survey, network, averages)) {
        return selection;
    }
    if (!doubt.empty()) {
        throw Error(doubt);
    }
    if (!averages.empty()) {
        throw Error(fmt::format("its averages ({}) are of another network", placesOf(checkpoint, averages)));
    }
    return std::nullopt;
}

void warnOfBias(const Survey& survey, const Network& average, Selection& selection)
{
    const auto& checkpoint = *survey.checkpoint;
    if (checkpoint.format->framework != Framework::Jax || average.tensors.empty()) {
        return;
    }
    // An EmaState has just these two fields.
    auto holder = checkpoint.root();
    for (const auto part : split(checkpoint.tensors[average.tensors.back()].path, '/')) {
        if (holder.size() == 2 && holder["ema"] && holder["count"]) {
            selection.warnings.push_back(fmt::format(
                "The average is written as optax.ema saved it, without debiasing, since the file "
                "does not hold the decay. If it started from zero, as is usual, divide it by 1 - decay^{}.",
                settingOf(holder["count"]).text()));
            return;
        }
        const auto index = parseUnsigned(part);
        holder = holder.isSequence() && index ? holder.at(*index) : holder[part];
    }
}

} // namespace ckptview
