#include "core/formats/tensorflow/object_graph.h"

#include "core/formats/proto_walker.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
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

/// Such a way says less than the variable's own name.
bool isKerasNumbering(std::string_view way)
{
    return std::ranges::any_of(split(way, '/'), [](std::string_view step) {
        return isOneOf(beforeLast(step, '-'), {"layer", "layer_with_weights"})
            || isOneOf(step,
                {"_operations", "_layers", "_functional", "variables", "_variables", "_all_variables",
                    "trainable_variables", "_trainable_variables"});
    });
}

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
                array.declared = roleInModel(object);
                if (auto way = wayTo(index); !isKerasNumbering(way) || !contains(object.ownName, "/")) {
                    variable.name = std::move(way);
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

    std::string wayTo(std::size_t index) const
    {
        constexpr std::size_t kLongestWay = 1000;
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

} // namespace ckptview
