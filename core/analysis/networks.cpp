#include "core/analysis/networks.h"

#include "core/analysis/averages.h"
#include "core/analysis/optimizers.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>

namespace ckptview {
namespace {

/// 2 for a key that trainers use for the model, 1 for one like it, and -1 for an optimizer's, whose
/// state we may not have recognised and which is larger than the model.
int modelHint(std::string_view path)
{
    const auto key = lowered(lastPart(path, '/'));
    if (isTerm(Term::ModelKey, key)) {
        return 2;
    }
    if (hasTerm(Term::ModelWord, lastPart(path, '/'))) {
        return 1;
    }
    if (hasTerm(Term::OptimizerWord, path)) {
        return -1;
    }
    return hasWord(key, {"state"}) && hasWord(key, {"dict"}) ? 1 : 0;
}

/// As a default adapter, with further ones in sub-folders: the root's tensors are the model, however few.
bool hasBareMainWeights(const Checkpoint& checkpoint)
{
    return checkpoint.layout == "transformers" && checkpoint.parts.front().key.empty();
}

/// The dict that a tensor counts under. Quantized layers nest their tensors below one entry of it.
std::string_view ownerOf(const Tensor& tensor)
{
    const auto parent = tensor.parentPath();
    if (parent.empty()) {
        return parent;
    }
    for (const auto part : split(parent, '/')) {
        if (part.ends_with("_packed_params") || part.ends_with(".weight") || part == "weight"
            || part.ends_with("_extra_state")) {
            return parent.substr(
                0, std::max<std::size_t>(static_cast<std::size_t>(part.data() - parent.data()), 1) - 1);
        }
    }
    return parent;
}

void nameTensors(
    const Checkpoint& checkpoint, Network& network, std::string_view root, std::string_view ownPrefix = {})
{
    network.names.reserve(network.tensors.size());
    for (const auto id : network.tensors) {
        const auto& tensor = checkpoint.tensors[id];
        const auto start = root.empty() ? 0 : root.size() + 1;
        auto name = start > tensor.keyStart ? std::string(tensor.key()) : tensor.path.substr(start);
        if (start < tensor.keyStart) {
            std::replace(
                name.begin(), name.begin() + static_cast<std::ptrdiff_t>(tensor.keyStart - start), '/', '.');
        }
        network.names.push_back(std::move(name.erase(0, ownPrefix.size())));
        network.elements += tensor.array->elements;
    }
    network.prefix = ownPrefix;
    stripWrappers(network);
}

bool hasLayerNames(const Checkpoint& checkpoint, const Network& network)
{
    return std::ranges::any_of(network.tensors, [&](TensorId id) {
        const auto key = checkpoint.tensors[id].key();
        return checkpoint.array(id).declared != Declared::Nothing || contains(key, ".")
            || isTerm(Term::WeightName, key) || hasWord(key, {"weight", "weights", "bias", "biases"});
    });
}

void addNetworksOf(const Checkpoint& checkpoint, std::string_view owner, std::vector<TensorId> tensors,
    std::vector<Network>& networks)
{
    auto averages = takeInnerAverages(checkpoint, owner, tensors);
    Network weights{std::string(owner), std::move(tensors)};
    nameTensors(checkpoint, weights, owner);
    weights.isEma =
        namesAnAverage(owner) || std::ranges::find(weights.names, "n_averaged") != weights.names.end();
    networks.push_back(std::move(weights));
    for (auto& average : averages) {
        Network network{
            .path = childPath(owner, average.prefix), .tensors = std::move(average.tensors), .isEma = true};
        nameTensors(checkpoint, network, owner, average.prefix);
        if (!average.names.empty()) {
            network.names = std::move(average.names);
            network.prefix.clear();
            stripWrappers(network);
        }
        networks.push_back(std::move(network));
    }
}

/// A model may be saved as nested dicts: {"model": {"encoder": ..., "decoder": ...}}, or a JAX tree.
void addUnions(const Checkpoint& checkpoint, const std::vector<bool>& isTaken, std::vector<Network>& networks)
{
    std::map<std::string, std::size_t> partsBelow;
    bool isTree = networks.size() >= 3;
    for (const auto& network : networks) {
        isTree = isTree && modelHint(network.path) <= 0 && !network.isEma
            && std::ranges::none_of(
                network.names, [](const std::string& name) { return contains(name, "."); });
        for (auto path = beforeLast(network.path, '/'); !path.empty() && !network.isEma;
            path = beforeLast(path, '/')) {
            if (modelHint(path) == 2) {
                ++partsBelow[std::string(path)];
            }
        }
    }
    if (isTree && partsBelow.empty()) {
        partsBelow[""] = networks.size();
    }
    constexpr std::size_t kMostUnions = 8;
    for (std::size_t added = 0; const auto& [path, parts] : partsBelow) {
        const auto isOwner = [&owner = path](const Network& network) { return network.path == owner; };
        if (parts < 2 || std::ranges::any_of(networks, isOwner) || ++added > kMostUnions) {
            continue;
        }
        networks.push_back(networkAt(checkpoint, isTaken, path));
    }
}

} // namespace

void stripWrappers(Network& network)
{
    while (!network.names.empty()) {
        const auto wrapper = network.names.front().substr(0, network.names.front().find('.') + 1);
        if (!isTerm(Term::Wrapper, beforeLast(wrapper, '.'))
            || !std::ranges::all_of(network.names, [&](const std::string& name) {
                   return name.size() > wrapper.size() && name.starts_with(wrapper);
               })) {
            return;
        }
        for (auto& name : network.names) {
            name.erase(0, wrapper.size());
        }
        network.prefix += wrapper;
    }
}

Network networkAt(const Checkpoint& checkpoint, const std::vector<bool>& isTaken, const std::string& path)
{
    Network network{.path = path, .isUnion = true, .reason = "It is every tensor below this path."};
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        if (!isTaken[id] && isWithin(checkpoint.tensors[id].path, path)) {
            network.tensors.push_back(id);
        }
    }
    nameTensors(checkpoint, network, path);
    return network;
}

std::vector<Network> findNetworks(const Checkpoint& checkpoint, const std::vector<bool>& isTaken)
{
    std::map<std::string_view, std::vector<TensorId>> byOwner;
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        if (!isTaken[id]) {
            byOwner[ownerOf(checkpoint.tensors[id])].push_back(id);
        }
    }
    std::vector<Network> candidates;
    for (auto& [owner, tensors] : byOwner) {
        addNetworksOf(checkpoint, owner, std::move(tensors), candidates);
    }
    markSwappedAverages(checkpoint, candidates);
    addUnions(checkpoint, isTaken, candidates);

    struct Rank {
        bool isWeights;
        bool isNotAverage;
        int hint;
        bool hasFloats;
        std::uint64_t elements;
        std::int64_t earliness;
        auto operator<=>(const Rank&) const = default;
    };
    std::vector<std::pair<Rank, std::size_t>> ranked;
    for (std::size_t i = 0; i < candidates.size(); ++i) {
        auto& network = candidates[i];
        const bool hasLayers =
            !hasTerm(Term::StatisticsWord, network.path) && hasLayerNames(checkpoint, network);
        // A random generator's state is bytes, and can be larger than a small model.
        const bool hasFloats = hasLayers || std::ranges::any_of(network.tensors, [&](TensorId id) {
            return !isInteger(checkpoint.array(id).dtype);
        });
        const bool isMain = network.path.empty() && hasBareMainWeights(checkpoint);
        const int hint = isMain ? 3 : network.isUnion ? 2 : modelHint(network.path);
        if (isMain && candidates.size() > 1) {
            network.reason = "These are the weights that the folder's library loads by default.";
        } else if (network.reason.empty()) {
            network.reason = candidates.size() == 1 ? "These are the only tensors outside an optimizer."
                : hint == 2
                ? fmt::format("Trainers save the model under the key \"{}\".", lastPart(network.path, '/'))
                : hasLayers ? "It is the largest set of tensors that are named like layers."
                            : "It is the largest set of tensors.";
        }
        ranked.emplace_back(
            Rank{hasLayers || hint == 2 || network.isEma, !network.isEma || !network.trainedPath.empty(),
                hint, hasFloats, network.elements, -std::int64_t{network.tensors.front()}},
            i);
    }
    std::ranges::sort(ranked, std::greater());
    std::vector<Network> networks;
    for (const auto& [rank, index] : ranked) {
        if (rank.isWeights || networks.empty()) {
            candidates[index].isWeights = rank.isWeights;
            networks.push_back(std::move(candidates[index]));
        }
    }
    return networks;
}

} // namespace ckptview
