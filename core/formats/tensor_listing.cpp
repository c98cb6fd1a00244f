#include "core/formats/tensor_listing.h"

#include "core/formats/reader.h"
#include "core/formats/torch/whole_module.h"
#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <numeric>
#include <tuple>
#include <unordered_set>

namespace ckptview {
namespace {

/// Marks the values from which a tensor can be reached, so that the walk skips everything else,
/// however deep, shared or cyclic it is.
std::vector<bool> valuesLeadingToTensors(const Values& values, ValueId root)
{
    std::vector<bool> seen(values.size());
    std::vector<bool> leads(values.size());
    std::vector<std::pair<ValueId, ValueId>> childAndParent;
    std::vector<ValueId> found;
    leads[root] = values[root].is(Kind::Tensor);
    seen[root] = true;
    for (std::vector<ValueId> pending{root}; !pending.empty();) {
        const auto parent = pending.back();
        pending.pop_back();
        for (const auto child : values[parent].items()) {
            if (values[child].is(Kind::Tensor)) {
                leads[child] = true;
                if (!leads[parent]) {
                    found.push_back(parent);
                }
                leads[parent] = true;
            } else if (!values[child].items().empty()) {
                childAndParent.emplace_back(child, parent);
                if (!seen[child]) {
                    pending.push_back(child);
                }
                seen[child] = true;
            }
        }
    }
    std::ranges::sort(childAndParent);
    while (!found.empty()) {
        const auto child = found.back();
        found.pop_back();
        for (const auto& edge :
            std::ranges::equal_range(childAndParent, child, {}, &std::pair<ValueId, ValueId>::first)) {
            if (!leads[edge.second]) {
                found.push_back(edge.second);
            }
            leads[edge.second] = true;
        }
    }
    return leads;
}

/// skorch and others save a part of themselves into bytes, which only their own code loads.
void noteEmbeddedFiles(Checkpoint& checkpoint)
{
    // Each look is a read, and a pickled dataset may have any number of such values.
    constexpr std::size_t kMostLooks = 16;
    constexpr std::size_t kHeadBytes = 256;
    const auto root = checkpoint.root().meaning();
    const auto isBytes = [&](ValueId id) { return checkpoint.values[id].is(Kind::Bytes); };
    if (!root.is(Kind::Object) && std::ranges::none_of(root.items(), isBytes)) {
        return;
    }
    std::size_t looks = 0;
    for (const auto& [key, member] : root.members()) {
        const auto bytes = member.bytes();
        if (!bytes || bytes->size() < kHeadBytes || ++looks > kMostLooks) {
            continue;
        }
        const auto head = bytes->head(kHeadBytes);
        const bool isPickle = head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
        const bool isTorchZip = head.starts_with("PK\x03\x04") && contains(head, "/data.pkl");
        if (isPickle || isTorchZip) {
            const bool mayHoldWeights = isTorchZip || contains(head, "torch.");
            checkpoint.omissions.push_back(
                {mayHoldWeights ? Omission::Type::Unjoined : Omission::Type::UnreadFile,
                    fmt::format("The bytes at {} are a {} of their own, which was not read.", validUtf8(key),
                        isPickle ? "pickle" : "PyTorch file")});
        }
    }
}

/// Paddle saves each tensor of a nested state dict as a pair of its own name and a NumPy array.
bool isPaddlePair(Value value, std::string_view key)
{
    return value.is(Kind::Tuple) && value.size() == 2 && value.at(0).is(Kind::Text)
        && value.at(1).is(Kind::Tensor)
        && (contains(key, ".") || isOneOf(key, {"weight", "bias"})
            || parseUnsigned(lastPart(value.at(0).text(), '_')));
}

class TensorLister {
public:
    explicit TensorLister(Checkpoint& checkpoint)
        : m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
        , m_leads(valuesLeadingToTensors(m_values, checkpoint.rootId))
        , m_stepsLeft(100'000 + 4 * m_values.addedCount())
    {
    }

    void run()
    {
        m_checkpoint.tensors.reserve(
            static_cast<std::size_t>(std::count(m_leads.begin(), m_leads.end(), true)));
        visit(m_checkpoint.root(), {}, 0);
        if (!m_unlisted.empty()) {
            m_checkpoint.omissions.push_back({Omission::Type::UnreadFile,
                fmt::format("Tensors that a module keeps outside its state dict are not listed: {}.",
                    listed(m_unlisted))});
        }
    }

private:
    bool leads(Value value) const { return value && (value.id() >= m_leads.size() || m_leads[value.id()]); }

    /// Sharing can double the paths at every level. Past a budget, each container is entered once.
    bool mayEnter(Value value, std::size_t cost)
    {
        if (std::ranges::find(m_ancestors, value.id()) != m_ancestors.end()) {
            return false;
        }
        limits::require(m_ancestors.size(), limits::kNesting, "the nesting around a tensor");
        if (m_entered.insert(value.id()).second) {
            return true;
        }
        if (cost < m_stepsLeft) {
            m_stepsLeft -= cost + 1;
            return true;
        }
        addWarning(m_checkpoint,
            "The file shares its containers past the limit on repeated paths; further repeats of the same "
            "tensors are not listed.");
        return false;
    }

    void addStateDict(Value module, const std::string& prefix, ValueId dict)
    {
        const auto state = module.part(State);
        if (!mayEnter(
                state, state["_parameters"].size() + state["_buffers"].size() + state["_modules"].size())) {
            return;
        }
        m_ancestors.push_back(state.id());
        const auto own = entriesOfModule(module, m_values);
        for (const auto& [name, id] : own.entries) {
            if (leads(m_values[id])) {
                m_values.put(dict, prefix + name, id);
            }
        }
        for (const auto& [name, value] : own.others) {
            // An LSTM lists its parameters a second time, and a hook may point back at its module.
            if (const auto* array = value.array(); array != nullptr && array->declared == Declared::Nothing) {
                m_values.chargeText(prefix.size() + name.size());
                m_unlisted.push_back(prefix + name);
            }
        }
        for (const auto& [name, child] : state["_modules"].members()) {
            if (child.is(Kind::Object) && (leads(child) || isQuantizedModule(child))) {
                addStateDict(child, prefix + name + ".", dict);
            }
        }
        m_ancestors.pop_back();
    }

    /// With `isHeld`, the arena holds `path` already.
    void visit(Value value, const std::string& path, std::size_t keyStart, bool isHeld = false)
    {
        m_values.chargeText(path.size());
        if (const auto* array = value.meaning().array()) {
            limits::require(m_checkpoint.tensors.size() + 1, limits::kTensors, "the number of tensors");
            m_checkpoint.tensors.push_back({isHeld ? path : m_values.hold(path),
                static_cast<std::uint32_t>(keyStart), kNoTensor, array});
            return;
        }
        throwIfCancelled();
        if (isPickledModule(value)) {
            const auto dict = m_values.addDict();
            addStateDict(value, {}, dict);
            m_values.items(value.id())[StandsFor] = dict;
        }
        // Plain objects point back at each other freely, and one path to each is enough.
        const auto container = value.meaning();
        if ((container.is(Kind::Object) && m_entered.contains(container.id()))
            || !mayEnter(container, container.size())) {
            return;
        }
        m_ancestors.push_back(container.id());
        container.forEachMember([&](std::string_view key, Value child, const std::string* heldKey) {
            if (!leads(child)) {
                return;
            }
            if (m_mayBePaddle && container.is(Kind::Dict) && isPaddlePair(child, key)) {
                child = child.at(1);
            }
            if (path.empty() && heldKey != nullptr
                && std::ranges::all_of(key, [](char c) { return (c & 0x80) == 0; })) {
                visit(child, *heldKey, 0, true);
            } else {
                visit(child, childPath(path, validUtf8(key)), path.empty() ? 0 : path.size() + 1);
            }
        });
        m_ancestors.pop_back();
    }

    Checkpoint& m_checkpoint;
    Values& m_values;
    std::vector<bool> m_leads;
    std::size_t m_stepsLeft;
    bool m_mayBePaddle = m_checkpoint.format->framework != Framework::PyTorch;
    std::vector<std::string> m_unlisted;
    std::vector<ValueId> m_ancestors;
    std::unordered_set<ValueId> m_entered;
};

void markTies(std::vector<Tensor>& tensors)
{
    // Sorting by where the values start brings the candidates together.
    std::vector<std::tuple<const void*, std::uint64_t, TensorId>> starts;
    starts.reserve(tensors.size());
    for (TensorId id{}; id < tensors.size(); ++id) {
        const auto* array = tensors[id].array;
        if (array->elements == 0) {
            continue;
        }
        if (const auto* view = array->strided()) {
            starts.emplace_back(view->source.get(), view->offsetBytes, id);
        } else {
            starts.emplace_back(array, 0, id);
        }
    }
    const auto viewOf = [&](TensorId id) {
        static const StridedData none;
        const auto& array = *tensors[id].array;
        const auto& view = array.strided() != nullptr ? *array.strided() : none;
        return std::tie(array.dtype, array.shape, view.strides, view.conjugate, view.negate);
    };
    const auto placeOf = [](const auto& start) {
        return std::pair(reinterpret_cast<std::uintptr_t>(std::get<0>(start)), std::get<1>(start));
    };
    const auto isBefore = [&](const auto& a, const auto& b) {
        if (placeOf(a) != placeOf(b)) {
            return placeOf(a) < placeOf(b);
        }
        return std::pair(viewOf(std::get<2>(a)), std::get<2>(a))
            < std::pair(viewOf(std::get<2>(b)), std::get<2>(b));
    };
    if (!std::ranges::is_sorted(starts, isBefore)) {
        std::ranges::sort(starts, isBefore);
    }
    for (std::size_t first = 0, i = 1; i < starts.size(); ++i) {
        const auto id = std::get<2>(starts[i]);
        const auto firstId = std::get<2>(starts[first]);
        if (placeOf(starts[i]) == placeOf(starts[first]) && viewOf(id) == viewOf(firstId)) {
            tensors[id].tiedTo = firstId;
        } else {
            first = i;
        }
    }
}

} // namespace

void listTensors(Checkpoint& checkpoint)
{
    TensorLister(checkpoint).run();
    noteEmbeddedFiles(checkpoint);
    markTies(checkpoint.tensors);
    // With the total bounded here, no later sum of elements or bytes can wrap around.
    std::uint64_t total = 0;
    for (const auto& tensor : checkpoint.tensors) {
        total = checkedSum(total, std::max(tensor.array->elements, tensor.array->sizeBytes));
    }
    limits::require(total, 1ULL << 58, "the size in bytes of all tensors");
}

} // namespace ckptview
