#include "core/formats/hdf5/keras_layers.h"

#include "core/formats/hdf5/keras_variables.h"
#include "core/formats/reader.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview::hdf5 {
namespace {

/// The parts of Keras' own layers, in the order in which they are made; a file has them by the alphabet.
constexpr auto kSublayerOrder = std::to_array<std::string_view>({"query_dense", "key_dense", "gate_dense",
    "value_dense", "output_dense", "forward_layer", "backward_layer"});

/// "dense_12" as "dense".
std::string_view withoutNumber(std::string_view name)
{
    return contains(name, "_") && parseUnsigned(lastPart(name, '_')) ? beforeLast(name, '_') : name;
}

struct KerasLayer {
    /// From the model down.
    std::string name;
    std::string className;
    /// The "config" of its entry in the model's, if there is one.
    Value settings;
    /// Nothing where no config says.
    std::optional<bool> isTrainable;
    Declared role = Declared::Nothing;
    bool hasKnownPlace = true;
};

class Declarer {
public:
    Declarer(const Tree& tree, bool isKeras2, Checkpoint& checkpoint)
        : m_tree(tree)
        , m_isKeras2(isKeras2)
        , m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
    {
    }

    void declareNumbered(Value config)
    {
        visitLayer(m_values[m_tree.root], described({}, config));
        putInOrder(m_values[m_tree.root]);
    }

    void declareNamed(Value config)
    {
        const auto root = m_values[m_tree.root];
        const auto model = root["model_weights"] ? root["model_weights"] : root;
        const auto top = described({}, config);
        auto layers = namesIn(model, "layer_names");
        layers.emplace_back("top_level_model_weights");
        for (const auto& layerName : layers) {
            const auto group = descend(model, layerName);
            for (const auto& weight : namesIn(group, "weight_names")) {
                declareWeight(descend(group, weight), top, &layerName == &layers.back() ? "" : layerName,
                    weight.substr(0, weight.rfind(':')));
            }
        }
        for (const auto& name : namesIn(root["optimizer_weights"], "weight_names")) {
            declare(descend(root["optimizer_weights"], name), {.role = Declared::Optimizer},
                name.substr(0, name.rfind(':')), false);
        }
        putInOrder(root);
    }

private:
    /// `layer`, with what its entry in a config adds.
    KerasLayer described(KerasLayer layer, Value entry) const
    {
        layer.settings = entry["config"];
        if (entry["class_name"].is(Kind::Text)) {
            layer.className = entry["class_name"].text();
        }
        // In Keras 2 a frozen model freezes all its layers, whatever they say; in Keras 3 they decide.
        if (const auto own = layer.settings["trainable"]; own.is(Kind::Bool)) {
            layer.isTrainable = own.isTrue() && (!m_isKeras2 || layer.isTrainable.value_or(true));
        }
        return layer;
    }

    /// The entry of a model's layer, by its name or by what Keras 3 calls its group: "dense_2".
    Value entryOf(Value settings, const std::string& name, bool isGroupName)
    {
        // Keras 1 and early Keras 2 saved a Sequential as the bare list.
        const auto layers = settings.isSequence() ? settings : settings["layers"];
        auto [known, isNew] = m_entries.try_emplace({layers.id(), isGroupName});
        if (isNew) {
            std::map<std::string, int> counts;
            for (const auto entry : layers.list()) {
                const auto folded = foldedClass(entry["class_name"].text());
                known->second.emplace(isGroupName ? fmt::format("{} {}", folded, counts[folded]++)
                                                  : entry["config"]["name"].text(),
                    entry);
            }
        }
        const auto stem = withoutNumber(name);
        const auto found = known->second.find(!isGroupName
                ? name
                : fmt::format("{} {}", foldedClass(stem), stem == name ? "0" : lastPart(name, '_')));
        return found != known->second.end() ? found->second : Value();
    }

    void declare(Value tensor, const KerasLayer& layer, std::string_view own, bool isKnownWeight)
    {
        if (tensor.array() == nullptr || !m_places.emplace(tensor.id(), m_places.size()).second) {
            return;
        }
        auto& array = m_values.array(tensor.id());
        Variable variable{childPath(layer.name, own), layer.className};
        m_values.chargeText(variable.name.size() + variable.layerClass.size());
        if (layer.role != Declared::Nothing) {
            array.declared = layer.role;
        } else {
            array.declared = isUntrained(lastPart(own, '/'), array, layer.className) ? Declared::Buffer
                : !layer.isTrainable.value_or(true)                                  ? Declared::Frozen
                : layer.isTrainable && isKnownWeight                                 ? Declared::Parameter
                                                                                     : Declared::Nothing;
            variable.order = layer.hasKnownPlace ? std::optional(m_weights) : std::nullopt;
            ++m_weights;
        }
        array.variable = std::make_shared<const Variable>(std::move(variable));
    }

    static bool isScalar(Value value, bool (*isOfType)(DType))
    {
        return value.array() != nullptr && value.array()->shape.empty() && isOfType(value.array()->dtype);
    }

    static bool isLikeBatchNormalization(Value variables)
    {
        const auto* first = variables["0"].array();
        return first != nullptr && first->shape.size() == 1 && variables.size() == 4
            && std::ranges::all_of(variables.members(), [&](const Member& each) {
                   return each.value.array() != nullptr && each.value.array()->shape == first->shape;
               });
    }

    /// A layer that is an attribute of its parent goes by that, so its class has to be told otherwise.
    static std::string classOfAttribute(std::string_view key, std::string_view savedName, Value variables)
    {
        const auto stem = withoutNumber(savedName);
        if (const auto folded = foldedClass(stem); folded == "batchnormalization"
            || (!variablesOfClass(folded).empty() && folded != "normalization" && folded != "conv")) {
            return std::string(stem);
        }
        if (key.ends_with("_dense")) {
            return "einsum_dense";
        }
        const auto words = lowered(fmt::format("{} {}", key, savedName));
        if (isLikeBatchNormalization(variables) && (contains(words, "bn") || contains(words, "norm"))) {
            return "batch_normalization";
        }
        return stem == "normalization" && variables.size() == 3 && isScalar(variables["2"], isInteger)
            ? "normalization"
            : key == "cell" && savedName.empty() ? "lstm_cell"
                                                 : "";
    }

    static Declared roleOfAttribute(std::string_view key, std::string_view savedName, Value variables)
    {
        const auto kind = lowered(withoutNumber(savedName));
        if (key == "optimizer"
            || (isScalar(variables["0"], isInteger)
                && (contains(key, "opt") || kind.starts_with("ada")
                    || isOneOf(kind, {"sgd", "rmsprop", "nadam", "lion", "lamb", "muon", "ftrl"})))) {
            return Declared::Optimizer;
        }
        // A metric keeps a total and a count.
        const bool isMean =
            variables.size() == 2 && isScalar(variables["0"], isFloat) && isScalar(variables["1"], isFloat);
        return key.ends_with("metrics") || key.ends_with("seed_generator") || key.ends_with("_tracker")
                || (isMean && (contains(key, "metric") || contains(key, "loss") || contains(key, "acc")))
            ? Declared::Other
            : Declared::Nothing;
    }

    bool holdsTensors(Value value)
    {
        if (!value.is(Kind::Dict)) {
            return value.is(Kind::Tensor);
        }
        const auto [known, isNew] = m_holdsTensors.try_emplace(value.id(), false);
        for (std::size_t i = 0; isNew && i < value.size(); ++i) {
            known->second = holdsTensors(value.valueAt(i)) || known->second;
        }
        return known->second;
    }

    KerasLayer childOf(const KerasLayer& parent, const Member& member, bool isListed)
    {
        // Keras 2 on Windows joined the path with backslashes.
        const std::string key(lastPart(member.key, '\\'));
        const auto variables = member.value["vars"];
        const auto* saved = m_tree.attribute(variables, "name").get<std::string>();
        const auto savedName = saved != nullptr ? *saved : std::string();
        auto layer = parent;
        if (isListed || contains(member.key, "\\")) {
            layer.role = member.key.starts_with("metrics\\") ? Declared::Other : layer.role;
            layer.className = withoutNumber(key);
            layer = described(
                layer, entryOf(parent.settings, saved != nullptr ? savedName : key, saved == nullptr));
            const auto& name = saved != nullptr ? savedName : layer.settings["name"].text();
            layer.name = childPath(parent.name, name.empty() ? key : name);
            if (m_attributeNames.contains(layer.name)) {
                layer.name = childPath(parent.name, "layers/" + key);
            }
            return layer;
        }
        const auto bare = key.substr(std::min(key.find_first_not_of('_'), key.size()));
        if (layer.role == Declared::Nothing) {
            layer.role = roleOfAttribute(bare, savedName, variables);
        }
        if (!variables && isOneOf(bare, {"layers", "layer_checkpoint_dependencies"})) {
            return layer;
        }
        layer.name =
            childPath(parent.name, layer.role == Declared::Optimizer && saved != nullptr ? savedName : bare);
        m_values.chargeText(m_attributeNames.insert(layer.name).first->size());
        layer.className = classOfAttribute(bare, savedName, variables);
        if (layer.className.empty() && layer.role == Declared::Nothing
            && isLikeBatchNormalization(variables)) {
            addWarning(m_checkpoint,
                fmt::format(
                    "The file does not give the class of {}, so its four vectors all count as parameters; "
                    "if it is a batch normalization, the last two are not.",
                    printable(layer.name)));
        }
        return described(layer, parent.settings[bare == "forward_layer" ? "layer" : bare]);
    }

    /// A group without "vars" is a list of layers, which go by their classes.
    void visitLayer(Value group, const KerasLayer& layer)
    {
        if (!m_visited.insert(group.id()).second) {
            return;
        }
        auto variables = group["vars"].members();
        std::ranges::stable_sort(variables, naturalLess, &Member::key);
        const auto names = variables.empty() ? std::vector<std::string_view>()
                                             : variableNames(layer.className, layer.settings, variables);
        for (std::size_t i = 0; i < variables.size(); ++i) {
            const bool isNamed =
                i < names.size() && !names[i].empty() && variables[i].key == std::to_string(i);
            const auto own = isNamed ? names[i] : std::string_view(variables[i].key);
            // Two of Keras' wrappers save a variable of the layer inside them once more.
            const bool isCopy = (own == "idf_weights" && group["_lookup_layer"]["vars"][own])
                || (i == 0 && names.size() == 2 && names[1] == "vector_u" && group["layer"]["vars"]["0"]);
            declare(variables[i].value,
                isCopy ? KerasLayer{.name = layer.name, .role = Declared::Other} : layer, own,
                !names.empty());
        }
        const bool isList = !group["vars"] && group.id() != m_tree.root;
        const auto rank = [](const Member& member) {
            return std::ranges::find(
                kSublayerOrder, std::string_view(member.key).substr(member.key.starts_with('_') ? 1 : 0));
        };
        auto members = group.members();
        std::erase_if(members, [&](const Member& each) {
            return each.key == "vars" || !each.value.is(Kind::Dict) || !holdsTensors(each.value);
        });
        std::ranges::stable_sort(members, {}, rank);
        std::vector<KerasLayer> children;
        std::size_t weighted = 0;
        bool isOrdered = true;
        for (const auto& member : members) {
            if (children.emplace_back(childOf(layer, member, isList)).role == Declared::Nothing) {
                ++weighted;
                isOrdered = isOrdered && (isList || rank(member) != kSublayerOrder.end());
            }
        }
        for (std::size_t i = 0; i < members.size(); ++i) {
            // A class of the user's own made its attributes in an order that the file does not keep.
            children[i].hasKnownPlace = layer.hasKnownPlace && (isOrdered || weighted == 1);
            visitLayer(members[i].value, children[i]);
        }
    }

    Value descend(Value group, std::string_view path)
    {
        for (const auto key : split(path, '/')) {
            auto [known, isNew] = m_members.try_emplace(group.id());
            if (isNew) {
                for (auto& member : group.members()) {
                    known->second.emplace(std::move(member.key), member.value);
                }
            }
            const auto found = known->second.find(std::string(key));
            group = found != known->second.end() ? found->second : Value();
        }
        return group;
    }

    /// A list that is too long for one attribute is cut into NAME0, NAME1 and so on.
    std::vector<std::string> namesIn(Value group, const std::string& attribute)
    {
        std::vector<std::string> names;
        const auto found = m_tree.attributes.find(group.id());
        if (found == m_tree.attributes.end() || !m_listsRead.emplace(group.id(), attribute).second) {
            return names;
        }
        for (const auto& [key, value] : found->second.values) {
            if (const auto* list = value.get<Datum::List>(); list != nullptr && key.starts_with(attribute)) {
                std::ranges::transform(*list, std::back_inserter(names), &Datum::text);
            }
        }
        return names;
    }

    /// A weight's name may begin with the model's, and names the inner layers of a nested model.
    void declareWeight(
        Value tensor, const KerasLayer& model, const std::string& layerName, const std::string& weight)
    {
        auto layer = described(model, entryOf(model.settings, layerName, false));
        const auto at = ("/" + weight).find("/" + layerName + "/");
        const auto own =
            at == std::string::npos || layerName.empty() ? weight : weight.substr(at + layerName.size() + 1);
        layer.name = layerName;
        layer.className = layer.settings ? layer.className : "";
        findInnerLayer(layer, "/" + own, 0);
        const auto backward = layer.settings["backward_layer"];
        layer = described(layer, backward && contains(own, "backward_") ? backward : layer.settings["layer"]);
        if (layer.className.empty() && isOneOf(own, {"mean", "variance", "count"})
            && contains(layerName, "normalization")) {
            layer.className = "normalization";
        }
        declare(tensor, layer, own,
            !variablesOfClass(foldedClass(layer.className)).empty()
                || isOneOf(lastPart(own, '/'), {"gamma", "beta"}));
    }

    /// The name skips the models in between, so those are searched too.
    bool findInnerLayer(KerasLayer& layer, const std::string& weight, int depth)
    {
        constexpr int kDeepestModel = 8;
        for (const auto entry : layer.settings["layers"].list()) {
            const bool isModel = static_cast<bool>(entry["config"]["layers"]);
            if (isModel ? depth < kDeepestModel
                        : contains(weight, "/" + entry["config"]["name"].text() + "/")) {
                if (auto inner = described(layer, entry);
                    !isModel || findInnerLayer(inner, weight, depth + 1)) {
                    layer = std::move(inner);
                    return true;
                }
            }
        }
        return false;
    }

    /// Returns the place of the first tensor in `value`.
    std::size_t putInOrder(Value value)
    {
        const auto [known, isNew] = m_places.try_emplace(value.id(), SIZE_MAX);
        if (isNew && value.is(Kind::Dict)) {
            for (std::size_t i = 0; i < value.size(); ++i) {
                known->second = std::min(putInOrder(value.valueAt(i)), known->second);
            }
            sortEntries(m_values, value.id(), [&](const Member& a, const Member& b) {
                return m_places[a.value.id()] < m_places[b.value.id()];
            });
        }
        return known->second;
    }

    const Tree& m_tree;
    bool m_isKeras2;
    Checkpoint& m_checkpoint;
    Values& m_values;
    std::set<std::string> m_attributeNames;
    std::uint32_t m_weights = 0;
    std::map<ValueId, std::size_t> m_places;
    std::map<ValueId, bool> m_holdsTensors;
    std::set<ValueId> m_visited;
    std::set<std::pair<ValueId, std::string>> m_listsRead;
    std::map<ValueId, std::map<std::string, Value>> m_members;
    std::map<std::pair<ValueId, bool>, std::map<std::string, Value>> m_entries;
};

} // namespace

void declareNumberedVariables(const Tree& tree, Value config, bool isKeras2, Checkpoint& checkpoint)
{
    Declarer(tree, isKeras2, checkpoint).declareNumbered(config);
}

void declareNamedVariables(const Tree& tree, Value config, bool isKeras2, Checkpoint& checkpoint)
{
    Declarer(tree, isKeras2, checkpoint).declareNamed(config);
}

} // namespace ckptview::hdf5
