#include "core/analysis/trees.h"

#include "core/analysis/averages.h"
#include "core/analysis/optax_state.h"
#include "core/analysis/optimizers.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/formats/tensorflow/object_graph.h"
#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace ckptview {

namespace {

/// The two that may lie among modules too, where one tree holds several models' variables.
bool isCollection(std::string_view part)
{
    return part == "params" || part == "batch_stats";
}

/// The levels that lead to a JAX tensor's modules, as "state/params" does.
struct Collection {
    std::string_view path;
    Declared holds = Declared::Nothing;
};

Collection collectionIn(std::string_view path)
{
    Collection found;
    const auto parts = split(path, '/');
    const bool hasUsual = std::any_of(parts.begin(), parts.end() - 1, isCollection);
    for (std::size_t depth = 0; depth + 1 < parts.size(); ++depth) {
        const auto part = parts[depth];
        // "ema_params" and "params_d" are further models, but deeper down such a name is a layer's.
        const bool isNearRoot = depth <= 1 && found.path.empty();
        if (part == "batch_stats"
            || (isNearRoot && (isTerm(Term::BufferTree, part) || part.ends_with("_batch_stats")))) {
            found.holds = Declared::Buffer;
        } else if (part == "params"
            || (isNearRoot && (part.ends_with("_params") || part.starts_with("params_"))
                && !contains(part, "hyper"))
            || (isNearRoot && !hasUsual && depth + 2 < parts.size() && isTerm(Term::ParameterTree, part))) {
            found.holds = Declared::Parameter;
        } else if (found.path.empty()) {
            continue;
        } else {
            break;
        }
        found.path = path.substr(0, static_cast<std::size_t>(part.data() - path.data()) + part.size());
    }
    if (contains(path, "/batch_stats/")) {
        found.holds = Declared::Buffer;
    }
    return found;
}

using PathSet = std::unordered_set<std::string_view>;

/// The paths in a checkpoint that TensorFlow keyed by name.
PathSet namedVariablesOf(const Checkpoint& checkpoint)
{
    PathSet paths;
    for (const auto& tensor : checkpoint.tensors) {
        if (checkpoint.format->framework == Framework::TensorFlow && !tensor.array->variable) {
            paths.insert(tensor.path);
        }
    }
    return paths;
}

bool endsInAverage(std::string_view path)
{
    const auto last = lastPart(path, '/');
    return isTerm(Term::NamedAverage, last) || last == "avg" || namesAnAverage(last);
}

/// TensorFlow 1 keeps a moving average below the name of what it averages, which for a loss is no variable.
bool isAverageOfResult(const Checkpoint& checkpoint, TensorId id, const PathSet& named)
{
    const auto& array = checkpoint.array(id);
    if (!array.shape.empty() || !array.shapeKnown || !named.contains(checkpoint.tensors[id].path)) {
        return false;
    }
    auto path = plainPathOf(checkpoint, id);
    // These two undo its bias towards zero.
    path = isOneOf(lastPart(path, '/'), {"biased", "local_step"}) ? beforeLast(path, '/') : path;
    return endsInAverage(path) && contains(path, "/") && !named.contains(beforeLast(path, '/'));
}

bool isBookkeeping(const Checkpoint& checkpoint, TensorId id)
{
    const auto& array = checkpoint.array(id);
    if (array.declared == Declared::Parameter || array.declared == Declared::Optimizer) {
        return false;
    }
    const auto path = plainPathOf(checkpoint, id);
    const auto parts = split(path, '/');
    const bool isSeed = (array.dtype == DType::UInt32 || !array.foreignDType.empty())
        && (hasTerm(Term::RandomWord, path) || hasWord(path, {"key", "keys", "rngs", "prng", "seed"}));
    if (array.variable && isTerm(Term::TreeBookkeeping, lastPart(array.variable->name, '/'))) {
        return true;
    }
    if (array.declared == Declared::Other || isSeed) {
        return true;
    }
    if (collectionOf(checkpoint, id) != Declared::Nothing) {
        return false;
    }
    const auto key = lowered(parts.back());
    const bool isCounter = isTerm(Term::StepKey, key) || isTerm(Term::EpochKey, key)
        || isTerm(Term::TreeRate, key) || isTerm(Term::LossScale, key);
    return std::ranges::any_of(parts, [](auto part) { return isTerm(Term::TreeBookkeeping, part); })
        || (array.elements == 1 && isCounter)
        || (array.shape.empty() && array.shapeKnown && parts.size() <= 2
            && (isInteger(array.dtype) || isLowerBetter(key).has_value()));
}

/// The framework's own name for a tensor where it has one, with slashes.
std::string_view logicalPathOf(const Checkpoint& checkpoint, TensorId id)
{
    const auto& variable = checkpoint.array(id).variable;
    return variable && !variable->name.empty() ? variable->name : plainPathOf(checkpoint, id);
}

bool namesAWeight(std::string_view path)
{
    const auto last = lastPart(path, '/');
    return isTerm(Term::PortableName, last) || hasWord(last, {"weight", "kernel", "bias", "embedding"});
}

/// The levels such as "default/model" that all these paths lie under.
std::string_view holderOf(const std::vector<std::string_view>& paths)
{
    std::string_view holder;
    for (const auto part : split(paths.empty() ? "" : beforeLast(paths.front(), '/'), '/')) {
        if (!isTerm(Term::ModelKey, part) && !isTerm(Term::StateTree, part) && part != "default") {
            break;
        }
        const auto deeper = paths.front().substr(0, holder.size() + (holder.empty() ? 0 : 1) + part.size());
        if (!std::ranges::all_of(paths, [&](auto path) { return isWithin(beforeLast(path, '/'), deeper); })) {
            break;
        }
        holder = deeper;
    }
    return holder;
}

bool isLossScale(std::string_view path)
{
    return std::ranges::any_of(entriesOf(Term::LossScale), [&](const TermEntry& entry) {
        return path == entry.name
            || (path.ends_with(entry.name) && path[path.size() - entry.name.size() - 1] == '/');
    });
}

std::size_t sharedLength(std::string_view a, std::string_view b)
{
    return static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
}

class TreeSorter {
public:
    TreeSorter(const Checkpoint& checkpoint, const std::vector<bool>& isTaken)
        : m_checkpoint(checkpoint)
    {
        const bool isJax = checkpoint.format->framework == Framework::Jax;
        const auto named = namedVariablesOf(checkpoint);
        std::vector<TensorId> buffers;
        std::vector<TensorId> rest;
        for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
            if (isTaken[id] || addToItsModels(id)) {
                continue;
            }
            const auto path = logicalPathOf(checkpoint, id);
            if (const auto collection = isJax ? collectionIn(path) : Collection();
                collection.holds == Declared::Parameter) {
                add(collection.path, id, path.substr(collection.path.size() + 1), true);
            } else if (isJax && collectionOf(checkpoint, id) == Declared::Buffer) {
                buffers.push_back(id);
            } else if (const auto average = isJax ? optaxAverageOf(checkpoint, id) : "";
                !average.empty() && path.size() > average.size()) {
                add(average, id, path.substr(average.size() + 1));
            } else if (isTerm(Term::NamedAverage, lastPart(path, '/'))
                || (named.contains(beforeLast(path, '/')) && endsInAverage(path))) {
                add(lastPart(path, '/'), id, beforeLast(path, '/')).isEma = true;
            } else {
                rest.push_back(id);
            }
        }
        addRest(std::move(rest));
        addBuffers(buffers);
    }

    std::vector<Network> take()
    {
        std::vector<Network> networks;
        for (auto& [path, network] : m_networks) {
            arrange(network);
            networks.push_back(std::move(network));
        }
        // A target network is a copy that lags behind.
        std::ranges::stable_sort(networks, std::greater(), [&](const Network& each) {
            return std::tuple(!each.isEma, each.isWeights, m_hasModels && isTerm(Term::ModelKey, each.path),
                each.path == "params" || !hasWord(each.path, {"target"}), each.elements,
                -std::ssize(each.path));
        });
        for (auto& network : networks) {
            network.reason = network.path.empty()
                ? "These are the tensors outside the optimizer and the counters."
                : fmt::format("The weights are kept under \"{}\".", network.path);
        }
        return networks;
    }

private:
    Network& add(std::string_view owner, TensorId id, std::string_view below, bool isCollected = false)
    {
        auto& network = m_networks[owner];
        if (network.tensors.empty()) {
            network = {.path = std::string(owner), .isEma = namesAnAverage(owner) || hasWord(owner, {"avg"})};
        }
        network.tensors.push_back(id);
        network.names.push_back(treeName(below));
        network.elements += m_checkpoint.array(id).elements;
        network.isWeights = network.isWeights || isCollected || m_networks.size() == 1 || namesAWeight(below);
        return network;
    }

    /// Several models under the root of an object graph may share a weight.
    bool addToItsModels(TensorId id)
    {
        bool isAdded = false;
        for (const auto place : placesOf(m_checkpoint.array(id))) {
            if (const auto slash = place.find('/'); slash > 0 && slash != std::string_view::npos) {
                add(place.substr(0, slash), id, place.substr(slash + 1), true);
                m_hasModels = isAdded = true;
            }
        }
        return isAdded;
    }

    /// A branch that is called an average is one if it mirrors the others: a layer may be called so too.
    void takeAverages(std::vector<TensorId>& rest)
    {
        const auto headOf = [&](TensorId id) {
            const auto path = logicalPathOf(m_checkpoint, id);
            return path.substr(0, path.find('/') == std::string_view::npos ? 0 : path.find('/'));
        };
        const auto tailOf = [&](TensorId id) {
            return logicalPathOf(m_checkpoint, id).substr(headOf(id).empty() ? 0 : headOf(id).size() + 1);
        };
        std::map<std::string_view, std::vector<TensorId>> branches;
        for (const auto id : rest) {
            branches[headOf(id)].push_back(id);
        }
        if (std::ranges::none_of(branches, [](const auto& branch) { return namesAnAverage(branch.first); })) {
            return;
        }
        std::unordered_set<std::string> names;
        for (const auto& [owner, network] : m_networks) {
            names.insert(network.names.begin(), network.names.end());
        }
        for (const auto& [head, tensors] : branches) {
            for (const auto id : namesAnAverage(head) ? std::vector<TensorId>() : tensors) {
                names.insert({treeName(tailOf(id)), treeName(logicalPathOf(m_checkpoint, id))});
            }
        }
        const auto mirrors = [&](TensorId id) {
            return contains(tailOf(id), "/") && names.contains(treeName(tailOf(id)));
        };
        for (const auto& [head, tensors] : branches) {
            if (namesAnAverage(head) && 2 * std::ranges::count_if(tensors, mirrors) > std::ssize(tensors)) {
                for (const auto id : tensors) {
                    add(head, id, tailOf(id));
                }
                std::erase_if(rest, [&, &taken = head](TensorId id) { return headOf(id) == taken; });
            }
        }
    }

    /// What no collection holds is one model, unless a key such as "model" holds all its layers.
    void addRest(std::vector<TensorId> rest)
    {
        takeAverages(rest);
        std::vector<std::string_view> layers;
        bool hasWeights = false;
        for (const auto id : rest) {
            const auto path = logicalPathOf(m_checkpoint, id);
            hasWeights =
                hasWeights || namesAWeight(path) || (m_hasModels && m_checkpoint.array(id).shape.size() > 1);
            if (contains(path, "/") || namesAWeight(path) || m_checkpoint.array(id).shape.size() > 1
                || m_checkpoint.array(id).declared == Declared::Parameter) {
                layers.push_back(path);
            }
        }
        if (!hasWeights
            && std::ranges::any_of(m_networks, [](const auto& each) { return !each.second.isEma; })) {
            return;
        }
        // A Keras layer may have any name.
        const auto owner = m_checkpoint.format->framework == Framework::Keras ? "" : holderOf(layers);
        for (const auto id : rest) {
            const auto path = logicalPathOf(m_checkpoint, id);
            if (owner.empty()) {
                add("", id, path);
            } else if (path.size() > owner.size() && isWithin(path, owner)) {
                add(owner, id, path.substr(owner.size() + 1));
            }
        }
    }

    void addBuffers(const std::vector<TensorId>& buffers)
    {
        std::map<std::string_view, std::string_view> ownerOf;
        for (const auto id : buffers) {
            const auto path = plainPathOf(m_checkpoint, id);
            auto level = collectionIn(path).path;
            level = level.empty() ? path.substr(0, path.find('/')) : level;
            const auto [owner, isNew] = ownerOf.emplace(level, level);
            if (isNew && !m_networks.empty()) {
                owner->second = std::ranges::max_element(m_networks, {}, [&](const auto& each) {
                    return std::tuple(each.second.isEma == namesAnAverage(level),
                        sharedLength(each.first, level), -std::ssize(each.first));
                })->first;
            }
            add(owner->second, id, path.substr(level.size() + 1));
        }
    }

    /// In the model's own order where the file gives it, and with a name of its own for each tensor.
    void arrange(Network& network) const
    {
        std::vector<std::pair<TensorId, std::string>> members;
        std::unordered_map<std::string, std::size_t> uses;
        bool hasOrder = true;
        for (std::size_t i = 0; i < network.tensors.size(); ++i) {
            const auto& variable = m_checkpoint.array(network.tensors[i]).variable;
            hasOrder = hasOrder && variable && variable->order;
            ++uses[network.names[i]];
            members.emplace_back(network.tensors[i], std::move(network.names[i]));
        }
        for (auto& [id, name] : members) {
            if (uses[name] > 1) {
                name = m_checkpoint.tensors[id].path;
                std::ranges::replace(name, '/', '.');
            }
        }
        if (hasOrder || m_checkpoint.format->framework != Framework::Keras) {
            std::ranges::stable_sort(members, [&](const auto& a, const auto& b) {
                return hasOrder ? m_checkpoint.array(a.first).variable->order
                        < m_checkpoint.array(b.first).variable->order
                                : naturalLess(a.second, b.second);
            });
        }
        for (std::size_t i = 0; i < members.size(); ++i) {
            std::tie(network.tensors[i], network.names[i]) = std::move(members[i]);
        }
    }

    const Checkpoint& m_checkpoint;
    std::map<std::string_view, Network> m_networks;
    bool m_hasModels = false;
};

} // namespace

bool isTree(const Checkpoint& checkpoint)
{
    const auto framework = checkpoint.format->framework;
    return framework == Framework::Keras || framework == Framework::TensorFlow || framework == Framework::Jax;
}

std::string_view plainPathOf(const Checkpoint& checkpoint, TensorId id)
{
    const auto& tensor = checkpoint.tensors[id];
    const auto isSibling = [&](std::size_t other) {
        return other < checkpoint.tensors.size()
            && checkpoint.tensors[other].parentPath() == tensor.parentPath();
    };
    if (checkpoint.format->framework == Framework::Jax && isOneOf(tensor.key(), {"value", "raw_value"})
        && !tensor.parentPath().empty() && !isSibling(std::size_t{id} - 1)
        && !isSibling(std::size_t{id} + 1)) {
        return tensor.parentPath();
    }
    return withoutOutputIndex(tensor.path);
}

std::string treeName(std::string_view path)
{
    path = withoutOutputIndex(path);
    std::string name;
    for (auto slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/')) {
        // Haiku's "~" marks a module that was made in a constructor.
        if (const auto part = path.substr(0, slash); !isCollection(part) && !isOneOf(part, {"vars", "~"})) {
            name.append(part).append(".");
            // The dot in a name such as "mobilenetv2_0.35_224" parts no modules.
            if (const auto dot = part.find('.'); dot != std::string_view::npos
                && contains(part.substr(0, dot), "_") && parseUnsigned(lastPart(part.substr(0, dot), '_'))
                && parseUnsigned(part.substr(dot + 1, 1))) {
                name[name.size() - 1 - part.size() + dot] = '_';
            }
        }
        path.remove_prefix(slash + 1);
    }
    name.append(path);

    // transformers writes PyTorch's "layer.0" as "layer_._0" for TensorFlow.
    for (auto at = name.find("_._"); at != std::string::npos; at = name.find("_._", at)) {
        name.replace(at, 3, ".");
    }
    return name;
}

Declared collectionOf(const Checkpoint& checkpoint, TensorId id)
{
    if (checkpoint.format->framework != Framework::Jax) {
        return Declared::Nothing;
    }
    const auto path = plainPathOf(checkpoint, id);
    if (const auto holds = collectionIn(path).holds; holds != Declared::Nothing) {
        return holds;
    }
    // Beside "params", a state is what the model keeps and does not train. Alone, it may be all of it.
    const auto head = path.substr(0, path.find('/'));
    return head.size() < path.size() && isTerm(Term::StateTree, head) && checkpoint.root()["params"]
        ? Declared::Buffer
        : Declared::Nothing;
}

std::vector<Network> treeNetworks(const Checkpoint& checkpoint, const std::vector<bool>& isTaken)
{
    return TreeSorter(checkpoint, isTaken).take();
}

void addTreeBookkeeping(const Checkpoint& checkpoint, TrainingState& state)
{
    // The scale may be a plain number, or have been taken for a loss.
    const auto scale =
        std::ranges::find_if(state.metrics, [](const auto& metric) { return isLossScale(metric.first); });
    if (scale != state.metrics.end()) {
        state.scaler = GradScaler{.path = scale->first, .scale = scale->second, .isOfTree = true};
        state.metrics.erase(scale);
    }
    const auto named = namedVariablesOf(checkpoint);
    std::unordered_set<TensorId> ofOptimizers;
    for (const auto& optimizer : state.optimizers) {
        ofOptimizers.insert(optimizer.tensors.begin(), optimizer.tensors.end());
    }
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        if (!ofOptimizers.contains(id) && !isBookkeeping(checkpoint, id)
            && !isAverageOfResult(checkpoint, id, named)) {
            continue;
        }
        if (!ofOptimizers.contains(id)) {
            state.otherTensors.push_back(id);
        }
        const auto path = plainPathOf(checkpoint, id);
        const bool isStep = state.step.value.isBlank() && isTerm(Term::StepKey, lastPart(path, '/'));
        const bool isScale = !state.scaler && isLossScale(path);
        const auto value = isStep || isScale ? readScalar(checkpoint.array(id)) : std::nullopt;
        if (value && isStep) {
            state.step = {*value, std::string(path)};
        } else if (value && value->number()) {
            state.scaler = GradScaler{.path = std::string(path), .scale = *value->number(), .isOfTree = true};
        }
    }
}

} // namespace ckptview
