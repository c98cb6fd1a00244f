#include "core/formats/tensorflow/object_graph.h"

#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/formats/proto_walker.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

struct TrackedObject {
    std::vector<std::pair<std::uint64_t, std::string>> children;
    /// Of a variable.
    ValueId tensor = kNoValue;
    std::string ownName;
    bool keepsSlots = false;
    bool isRnnState = false;
    /// As placesOf() gives them, a line each.
    std::string places;
    std::optional<bool> isTrainable;

    /// The last step of the shortest way to it that passes no optimizer.
    std::optional<std::pair<std::size_t, std::string_view>> reachedFrom;

    std::optional<std::uint64_t> child(std::string_view name) const
    {
        const auto found = std::ranges::find(children, name, &std::pair<std::uint64_t, std::string>::second);
        return found == children.end() ? std::nullopt : std::optional(found->first);
    }
};

struct TrackedSlot {
    std::uint64_t original = 0;
    std::string name;
    std::uint64_t node = 0;
};

/// The numbers and texts of a small message, by field.
struct SmallMessage {
    std::array<std::uint64_t, 8> numbers{};
    std::array<std::string, 8> texts;

    explicit SmallMessage(ProtoWalker walker)
    {
        while (const auto field = walker.next()) {
            if (field->number < numbers.size() && field->wireType == 0) {
                numbers[field->number] = field->value;
            } else if (field->number < texts.size() && field->wireType == 2) {
                texts[field->number] = walker.text(*field);
            }
        }
    }
};

std::optional<ProtoWalker> firstMessageIn(ProtoWalker walker, std::uint32_t number)
{
    while (const auto field = walker.next()) {
        if (field->is(number, 2)) {
            return walker.enter(*field);
        }
    }
    return std::nullopt;
}

constexpr std::size_t kLongestWay = 1000;

bool isKerasList(std::string_view step)
{
    return isOneOf(beforeLast(step, '-'), {"layer", "layer_with_weights"})
        || isOneOf(step,
            {"_operations", "_layers", "_functional", "variables", "_variables", "_all_variables",
                "trainable_variables", "_trainable_variables"});
}

/// Such a way says less than the variable's own name.
bool isKerasNumbering(std::string_view way)
{
    return std::ranges::any_of(split(way, '/'), isKerasList);
}

/// The way as far as attributes name it, and from there the variable's own name.
std::string nameAlong(std::string_view way, std::string_view ownName)
{
    std::string named;
    for (const auto step : split(way, '/')) {
        if (isKerasList(step) && contains(ownName, "/") && ownName.size() <= kLongestWay) {
            return childPath(named, ownName);
        }
        // Keras 3 keeps these behind properties.
        named = childPath(named, step.substr(isOneOf(step, {"_kernel", "_embeddings"}) ? 1 : 0));
    }
    return named;
}

/// A name that no part of one model has.
bool namesARival(std::string_view name)
{
    return isOneOf(name, {"discriminator", "critic", "teacher", "student", "online", "target"})
        || (name.starts_with("target_") && isTerm(Term::ModelKey, lastPart(name, '_')));
}

/// An object under the root, with its variables by their ways from it.
struct RootBranch {
    std::string name;
    std::map<std::string, std::size_t> variables;
    bool isModel = false;
    bool hasMatrix = false;
};

class ObjectGraph {
public:
    // 1 node {1 child {1 node, 2 name}, 2 attribute {1 kind, 2 name, 3 key}, 3 slot {1 original, 2 name, 3
    // node}}
    ObjectGraph(const ByteSource& graph, const TensorsByKey& tensors)
    {
        ByteCursor cursor(graph);
        ProtoWalker nodes(cursor);
        while (const auto node = nodes.next()) {
            if (!node->is(1, 2)) {
                continue;
            }
            limits::require(m_nodes.size(), limits::kTensors, "the number of saved objects");
            auto& object = m_nodes.emplace_back();
            for (auto fields = nodes.enter(*node); const auto field = fields.next();) {
                if (field->wireType != 2 || field->number > 3) {
                    continue;
                }
                SmallMessage message(fields.enter(*field));
                if (field->number == 1) {
                    object.children.emplace_back(message.numbers[1], std::move(message.texts[2]));
                } else if (field->number == 3) {
                    object.keepsSlots = true;
                    m_slots.push_back({message.numbers[1], std::move(message.texts[2]), message.numbers[3]});
                } else if (const auto found = tensors.find(message.texts[3]);
                    found != tensors.end() && message.texts[1] == "VARIABLE_VALUE") {
                    object.tensor = found->second;
                    object.ownName = validUtf8(message.texts[2]);
                }
            }
        }
        for (const auto& object : m_nodes) {
            std::ranges::for_each(object.children, [&](const auto& child) { requireNode(child.first); });
        }
        for (const auto& slot : m_slots) {
            requireNode(std::max(slot.original, slot.node));
        }
        requireNode(0);
    }

    // 2 meta graph {7 object graph {1 node {7 variable {3 trainable}}}}, numbered as the checkpoint's are.
    void readTrainable(const ByteSource& savedModel)
    {
        ByteCursor cursor(savedModel);
        const auto metaGraph = firstMessageIn(ProtoWalker(cursor), 2);
        auto nodes = metaGraph ? firstMessageIn(*metaGraph, 7) : std::nullopt;
        for (std::size_t index = 0; nodes && index < m_nodes.size();) {
            const auto node = nodes->next();
            if (!node) {
                break;
            }
            if (node->is(1, 2)) {
                if (const auto variable = firstMessageIn(nodes->enter(*node), 7)) {
                    m_nodes[index].isTrainable = SmallMessage(*variable).numbers[3] != 0;
                }
                ++index;
            }
        }
        // Keras freezes layers and not their variables, which shows in the model's two lists.
        const auto all = m_nodes[0].child("variables");
        const auto trained = m_nodes[0].child("trainable_variables");
        if (!all || !trained || m_nodes[*trained].tensor != kNoValue) {
            return;
        }
        for (const auto& [list, isTrainable] : {std::pair(*all, false), std::pair(*trained, true)}) {
            for (const auto& child : m_nodes[list].children) {
                m_nodes[child.first].isTrainable = isTrainable;
            }
        }
    }

    void declare(Values& values)
    {
        findModel();
        markRnnStates();
        findPlaces(values);
        std::vector<const TrackedSlot*> slotAt(m_nodes.size());
        for (const auto& slot : m_slots) {
            slotAt[slot.node] = &slot;
        }
        for (std::size_t index = 0; index < m_nodes.size(); ++index) {
            const auto& object = m_nodes[index];
            if (object.tensor == kNoValue) {
                continue;
            }
            auto& array = values.array(object.tensor);
            Variable variable{.name = object.ownName};
            if (slotAt[index] != nullptr) {
                array.declared = Declared::Optimizer;
                variable.slot = validUtf8(slotAt[index]->name);
                variable.slotOf = m_nodes[slotAt[index]->original].tensor;
            } else if (!object.reachedFrom) {
                array.declared = Declared::Optimizer;
            } else {
                array.declared = object.isRnnState ? Declared::Other : roleInModel(object);
                variable.places = object.places;
                if (const auto way = wayTo(index); !isKerasNumbering(way) || !contains(object.ownName, "/")) {
                    variable.name = nameAlong(way, "");
                }
            }
            array.variable = std::make_shared<const Variable>(std::move(variable));
        }
    }

private:
    void requireNode(std::uint64_t index) const
    {
        if (index >= m_nodes.size()) {
            throw FormatError(fmt::format("it refers to object {}, but has {}", index, m_nodes.size()));
        }
    }

    static bool isOptimizer(const TrackedObject& object, std::string_view name)
    {
        return object.keepsSlots || (object.tensor == kNoValue && lastPart(name, '_') == "optimizer")
            || (object.child("_iterations") && object.child("_variables"))
            || (object.child("iter") && object.child("learning_rate"));
    }

    void findModel()
    {
        std::vector<std::size_t> reached{0};
        std::vector<std::size_t> optimizers;
        std::vector<bool> isSeen(m_nodes.size());
        isSeen[0] = true;
        m_nodes[0].reachedFrom = {0, ""};
        for (std::size_t next = 0; next < reached.size(); ++next) {
            for (const auto& [index, name] : m_nodes[reached[next]].children) {
                if (isSeen[index]) {
                    continue;
                }
                isSeen[index] = true;
                if (isOptimizer(m_nodes[index], name)) {
                    optimizers.push_back(index);
                } else {
                    m_nodes[index].reachedFrom = {reached[next], name};
                    reached.push_back(index);
                }
            }
        }
        // Keras' optimizer lists the weights that it trains, even if their model was not saved.
        for (const auto optimizer : optimizers) {
            const auto list = m_nodes[optimizer].child("_trainable_variables");
            if (!list || isSeen[*list]) {
                continue;
            }
            isSeen[*list] = true;
            for (const auto& child : m_nodes[*list].children) {
                if (auto& weight = m_nodes[child.first]; !weight.reachedFrom) {
                    weight.reachedFrom = {0, weight.ownName};
                }
            }
        }
    }

    /// What a stateful RNN carries from one batch to the next.
    void markRnnStates()
    {
        std::vector<std::uint64_t> pending;
        for (const auto& object : m_nodes) {
            if (const auto states = object.child("states"); states && object.child("cell")) {
                pending.push_back(*states);
            }
        }
        while (!pending.empty()) {
            auto& object = m_nodes[pending.back()];
            pending.pop_back();
            for (const auto& [index, name] : object.children) {
                if (!object.isRnnState && parseUnsigned(name)) {
                    pending.push_back(index);
                }
            }
            object.isRnnState = true;
        }
    }

    RootBranch branchAt(std::size_t start, const std::string& name, Values& values) const
    {
        RootBranch branch{.name = name};
        std::vector<bool> isSeen(m_nodes.size());
        isSeen[0] = isSeen[start] = true;
        std::vector<std::pair<std::size_t, std::string>> reached{{start, ""}};
        for (std::size_t next = 0; next < reached.size(); ++next) {
            const auto& object = m_nodes[reached[next].first];
            const auto way = std::move(reached[next].second);
            if (object.tensor != kNoValue && object.reachedFrom && !way.empty()) {
                const auto rank = values.array(object.tensor).shape.size();
                branch.variables.emplace(way, reached[next].first);
                branch.hasMatrix = branch.hasMatrix || rank > 1;
                // A model has layers, where a layer or a list has only variables or numbered members.
                branch.isModel = branch.isModel
                    || (rank > 1 && contains(way, "/") && !parseUnsigned(way.substr(0, way.find('/'))));
            }
            for (const auto& [index, step] : object.children) {
                if (!isSeen[index] && !isOptimizer(m_nodes[index], step)) {
                    isSeen[index] = true;
                    reached.emplace_back(index,
                        way.size() + step.size() < kLongestWay ? childPath(way, step)
                                                               : std::to_string(index));
                }
            }
        }
        branch.isModel = branch.isModel
            || (!branch.variables.empty() && (isTerm(Term::ModelKey, name) || namesARival(name)));
        return branch;
    }

    /// The model that `average` is a copy of, or null.
    const RootBranch* originalOf(
        const RootBranch& average, const std::vector<RootBranch>& branches, Values& values) const
    {
        if (average.variables.empty() || !hasTerm(Term::AverageWord, average.name)) {
            return nullptr;
        }
        const auto isTwin = [&](const RootBranch& other) {
            return !hasTerm(Term::AverageWord, other.name)
                && std::ranges::all_of(average.variables, [&](const auto& each) {
                       const auto twin = other.variables.find(each.first);
                       return twin != other.variables.end()
                           && values.array(m_nodes[twin->second].tensor).shape
                           == values.array(m_nodes[each.second].tensor).shape;
                   });
        };
        // Of several models with one structure, only the name tells: "ema_g" is of "g".
        const bool isOnly = std::ranges::count_if(branches, isTwin) == 1;
        const auto found = std::ranges::find_if(branches, [&](const RootBranch& other) {
            return (isOnly || contains("_" + average.name + "_", "_" + other.name + "_")) && isTwin(other);
        });
        return found == branches.end() ? nullptr : &*found;
    }

    /// None if the root is itself the model, as after Keras 2's save_weights.
    std::vector<RootBranch> modelsUnderRoot(Values& values) const
    {
        // Each costs a walk through the graph.
        constexpr std::size_t kMostBranches = 64;
        std::vector<RootBranch> branches;
        std::set<std::uint64_t> seen;
        // Checkpoint.write() leaves no counter, but Keras 3 cannot have written the file by itself.
        bool holdsModels =
            m_nodes[0].child("save_counter") || std::ranges::any_of(m_nodes, [](const TrackedObject& each) {
                return each.child("_operations") || each.child("_kernel") || each.child("_inbound_nodes");
            });
        for (const auto& [index, name] : m_nodes[0].children) {
            const auto& object = m_nodes[index];
            if (index == 0 || isKerasList(name)
                || isOneOf(name, {"signatures", "keras_api", "_inbound_nodes"})
                || branches.size() > kMostBranches) {
                return {};
            }
            if (object.tensor == kNoValue && object.reachedFrom && !name.empty() && name.size() < kLongestWay
                && !contains(name, "/") && seen.insert(index).second) {
                branches.push_back(branchAt(index, name, values));
                holdsModels = holdsModels || (namesARival(name) && branches.back().isModel);
            }
        }
        bool anyModel = false;
        for (auto& branch : branches) {
            const bool isAverage = originalOf(branch, branches, values) != nullptr;
            branch.isModel = branch.isModel || isAverage;
            holdsModels = holdsModels || isAverage;
            anyModel = anyModel || branch.isModel;
        }
        std::erase_if(branches, [&](const RootBranch& branch) {
            return !holdsModels || !anyModel || (!branch.isModel && !branch.hasMatrix);
        });
        return branches;
    }

    void findPlaces(Values& values)
    {
        const auto models = modelsUnderRoot(values);
        for (const auto& model : models) {
            // An average takes the names of its model, which Keras numbered otherwise.
            const auto* original = originalOf(model, models, values);
            for (const auto& [way, index] : model.variables) {
                const auto& named = m_nodes[original != nullptr ? original->variables.at(way) : index];
                const auto place = printable(model.name + "/" + nameAlong(way, named.ownName));
                values.chargeText(place.size());
                m_nodes[index].places.append(m_nodes[index].places.empty() ? "" : "\n").append(place);
            }
        }
        for (std::size_t index = 0; index < m_nodes.size(); ++index) {
            if (auto& object = m_nodes[index]; object.tensor != kNoValue && object.places.empty()) {
                object.places = "/" + printable(nameAlong(wayTo(index), object.ownName));
            }
        }
    }

    std::string wayTo(std::size_t index) const
    {
        std::string way;
        for (std::size_t steps = 0; index != 0 && m_nodes[index].reachedFrom; ++steps) {
            const auto [parent, name] = m_nodes[index].reachedFrom.value_or(std::pair(0, ""));
            if (steps > limits::kNesting || way.size() + name.size() > kLongestWay) {
                return {};
            }
            way = way.empty() ? std::string(name) : childPath(name, way);
            index = parent;
        }
        return validUtf8(way);
    }

    static Declared roleInModel(const TrackedObject& object)
    {
        if (!object.isTrainable) {
            return Declared::Nothing;
        }
        if (*object.isTrainable) {
            return Declared::Parameter;
        }
        const auto name = lastPart(object.ownName, '/');
        return name.ends_with("kernel") || isOneOf(name, {"bias", "gamma", "beta", "embeddings"})
            ? Declared::Frozen
            : Declared::Buffer;
    }

    std::vector<TrackedObject> m_nodes;
    std::vector<TrackedSlot> m_slots;
};

} // namespace

void declareByObjectGraph(
    const ByteSource& graph, const ByteSource* savedModel, const TensorsByKey& tensors, Values& values)
{
    ObjectGraph objects(graph, tensors);
    if (savedModel != nullptr) {
        objects.readTrainable(*savedModel);
    }
    objects.declare(values);
}

std::vector<std::string_view> placesOf(const Array& array)
{
    return array.variable && contains(array.variable->places, "/") ? split(array.variable->places, '\n')
                                                                   : std::vector<std::string_view>();
}

} // namespace ckptview
