#include "core/analysis/networks.h"

#include "core/analysis/optimizers.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>

namespace ckptview {
namespace {

/// 2 for a key that trainers use for the model, 1 for one like it.
int modelHint(std::string_view path)
{
    const auto key = lowered(lastPart(path, '/'));
    if (isOneOf(key,
            {"state_dict", "model", "model_state_dict", "model_state", "net", "network", "network_weights",
                "module", "params", "weights", "policy.pth"})) {
        return 2;
    }
    return std::ranges::any_of(std::initializer_list<std::string_view>{"model", "state_dict", "weights",
                                   "student", "generator", "policy"},
               [&](std::string_view word) { return contains(key, word); })
        ? 1
        : 0;
}

/// The dict that a tensor counts under. Quantized layers nest their tensors below one entry of it.
std::string_view ownerOf(const Tensor& tensor)
{
    const auto parent = tensor.parentPath();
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
    for (const auto id : network.tensors) {
        const auto& tensor = checkpoint.tensors[id];
        const auto start = root.empty() ? 0 : root.size() + 1;
        auto name = start > tensor.keyStart ? std::string(tensor.key()) : tensor.path.substr(start);
        if (start < tensor.keyStart) {
            std::replace(
                name.begin(), name.begin() + static_cast<std::ptrdiff_t>(tensor.keyStart - start), '/', '.');
        }
        network.names.push_back(name.substr(ownPrefix.size()));
        network.elements += tensor.array->elements;
    }
    network.prefix = ownPrefix;
    for (bool stripped = !network.names.empty(); stripped;) {
        stripped = false;
        for (const std::string_view wrapper : {"module.", "_orig_mod."}) {
            if (!std::ranges::all_of(network.names, [&](const std::string& name) {
                    return name.size() > wrapper.size() && name.starts_with(wrapper);
                })) {
                continue;
            }
            for (auto& name : network.names) {
                name.erase(0, wrapper.size());
            }
            network.prefix += wrapper;
            stripped = true;
        }
    }
}

bool hasLayerNames(const Checkpoint& checkpoint, const Network& network)
{
    return std::ranges::any_of(network.tensors, [&](TensorId id) {
        const auto key = checkpoint.tensors[id].key();
        return checkpoint.array(id).declared != Declared::Nothing
            || isOneOf(key, {"kernel", "w", "embedding"}) || contains(key, ".") || contains(key, "weight")
            || contains(key, "bias");
    });
}

/// Latent-diffusion and Lightning models keep their average beside the weights, as "model_ema.*".
void addSplittingAverages(const Checkpoint& checkpoint, std::string_view owner,
    const std::vector<TensorId>& tensors, std::vector<Network>& networks)
{
    std::map<std::string_view, std::vector<TensorId>> byPrefix;
    for (const auto id : tensors) {
        const auto& tensor = checkpoint.tensors[id];
        const auto first = tensor.key().substr(0, tensor.key().find('.') + 1);
        byPrefix[containsFolded(first, "ema") && tensor.parentPath() == owner && namesAnAverage(first) ? first
                                                                                                       : ""]
            .push_back(id);
    }
    if (!byPrefix.contains("")) {
        byPrefix = {{"", tensors}};
    }
    for (auto& [prefix, members] : byPrefix) {
        Network network{prefix.empty() ? std::string(owner) : childPath(owner, prefix), std::move(members)};
        nameTensors(checkpoint, network, owner, prefix);
        network.isEma = namesAnAverage(network.path)
            || std::ranges::find(network.names, "n_averaged") != network.names.end();
        networks.push_back(std::move(network));
    }
}

/// A model may be saved as nested dicts: {"model": {"encoder": ..., "decoder": ...}}, or a JAX tree.
void addUnions(const Checkpoint& checkpoint, const std::vector<bool>& isTaken, std::vector<Network>& networks)
{
    std::map<std::string, std::size_t> partsBelow;
    bool isTree = networks.size() >= 3;
    for (const auto& network : networks) {
        isTree = isTree && modelHint(network.path) == 0 && !network.isEma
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

bool namesAnAverage(std::string_view path)
{
    // Words end at anything but a letter, and before a capital that follows a small letter.
    std::string words;
    for (char previous = ' '; const char c : path) {
        const bool isCapital = c >= 'A' && c <= 'Z';
        if (isCapital && previous >= 'a' && previous <= 'z') {
            words += ' ';
        }
        words += isCapital || (c >= 'a' && c <= 'z') ? c : ' ';
        previous = c;
    }
    words = lowered(words);
    return std::ranges::any_of(split(words, ' '), [](std::string_view word) {
        return isOneOf(word, {"ema", "swa", "shadow", "emamodel", "modelema"});
    });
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
    for (const auto& [owner, tensors] : byOwner) {
        addSplittingAverages(checkpoint, owner, tensors, candidates);
    }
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
        const bool hasLayers = hasLayerNames(checkpoint, network);
        // A random generator's state is bytes, and can be larger than a small model.
        const bool hasFloats = hasLayers || std::ranges::any_of(network.tensors, [&](TensorId id) {
            return !isInteger(checkpoint.array(id).dtype);
        });
        const int hint = network.isUnion ? 2 : modelHint(network.path);
        if (network.reason.empty()) {
            network.reason = candidates.size() == 1 ? "These are the only tensors outside an optimizer."
                : hint == 2
                ? fmt::format("Trainers save the model under the key \"{}\".", lastPart(network.path, '/'))
                : hasLayers ? "It is the largest set of tensors that are named like layers."
                            : "It is the largest set of tensors.";
        }
        ranked.emplace_back(Rank{hasLayers || hint == 2 || network.isEma, !network.isEma, hint, hasFloats,
                                network.elements, -std::int64_t{network.tensors.front()}},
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
