#include "core/analysis/slot_names.h"

#include "core/analysis/module_order.h"
#include "core/analysis/slot_assignment.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <unordered_map>
#include <utility>

namespace ckptview {

namespace {

std::optional<Shape> parameterShapeOf(const Checkpoint& checkpoint, const Slot& slot)
{
    std::optional<Shape> shape;
    Shape rows;
    Shape columns;
    for (const auto id : slot.stateTensors) {
        const auto key = checkpoint.tensors[id].key();
        const auto& array = checkpoint.array(id);
        // Adafactor keeps one factor for the rows and one for the columns.
        if (isTerm(Term::RowFactor, key)) {
            rows = array.shape;
        } else if (isTerm(Term::ColumnFactor, key)) {
            columns = array.shape;
        } else if (!array.shape.empty() && key != "step" && !key.starts_with("qmap")
            && !key.starts_with("absmax") && (!shape || array.elements > elementCount(*shape))) {
            shape = array.shape;
        } else if (array.shape.empty() && !shape
            && (key.starts_with("exp_avg") || key == "momentum_buffer" || key == "square_avg"
                || key == "sum")) {
            shape = Shape();
        }
    }
    if (shape || rows.empty() || columns.empty()) {
        return shape;
    }
    if (rows.size() >= 2 && rows.back() == 1 && columns.size() == rows.size()
        && columns[columns.size() - 2] == 1) {
        rows.pop_back();
    }
    rows.push_back(columns.back());
    return rows;
}

/// What all optimizers of a file share, worked out once.
class SlotNamer {
public:
    SlotNamer(const Checkpoint& checkpoint, const std::vector<std::vector<SlotCandidate>>& networks)
        : m_checkpoint(checkpoint)
    {
        std::vector<Candidates> lists;
        Candidates all;
        for (const auto& network : networks) {
            auto& list = lists.emplace_back();
            for (const auto& candidate : network) {
                list.push_back(&candidate);
                m_byName.emplace(candidate.name, &candidate);
                m_byName.emplace(candidate.key, &candidate);
                m_byArray.emplace(&checkpoint.array(candidate.tensor), &candidate);
            }
            all.insert(all.end(), list.begin(), list.end());
        }
        m_all.push_back(sequenceOf(std::move(all)));
        if (checkpoint.keepsOrder) {
            addFileOrders(lists);
        } else if (!lists.empty()) {
            addFamilyOrders(lists.front());
        }
    }

    void name(Optimizer& optimizer)
    {
        if (linkSavedNames(optimizer)) {
            return;
        }
        std::vector<ShapeIds> groups;
        for (const auto& group : optimizer.groups) {
            auto& ids = groups.emplace_back();
            for (const auto& slot : group.slots) {
                // L-BFGS keeps one flat state for everything under its first slot.
                const auto shape =
                    optimizer.kind == "LBFGS" ? std::nullopt : parameterShapeOf(m_checkpoint, slot);
                ids.push_back(shape ? idOf(*shape) : kAnyShape);
            }
        }
        // Every network that fits is a possible reading; a name must be the same in all of them.
        auto readings = readingsIn(m_orders, groups);
        if (readings.empty()) {
            readings = readingsIn(m_chains, groups);
        }
        const Reading byShape{&m_all.front(), assignByShape(groups, m_all.front().shapes)};
        for (std::size_t group = 0; group < groups.size(); ++group) {
            for (std::size_t index = 0; index < groups[group].size(); ++index) {
                auto& slot = optimizer.groups[group].slots[index];
                if (!slot.name.empty()) {
                    continue;
                }
                if (const auto* only = byShape.at(group, index)) {
                    infer(slot, *only, NameBasis::Shapes);
                } else if (!readings.empty()) {
                    inferByOrder(slot, readings, group, index);
                }
            }
        }
    }

private:
    using Candidates = std::vector<const SlotCandidate*>;
    using CandidatesByName = std::unordered_map<std::string_view, const SlotCandidate*>;
    struct Sequence {
        Candidates candidates;
        ShapeSequence shapes;
    };
    struct Reading {
        const Sequence* sequence;
        Assignment assignment;

        const SlotCandidate* at(std::size_t group, std::size_t slot) const
        {
            const auto position = assignment[group][slot];
            return position == kUnsettled ? nullptr : sequence->candidates[position];
        }
    };

    int idOf(const Shape& shape)
    {
        return m_shapeIds.emplace(shape, static_cast<int>(m_shapeIds.size())).first->second;
    }

    Sequence sequenceOf(Candidates candidates)
    {
        ShapeIds ids;
        for (const auto* candidate : candidates) {
            ids.push_back(idOf(m_checkpoint.array(candidate->tensor).shape));
        }
        return {std::move(candidates), ShapeSequence(std::move(ids))};
    }

    /// An optimizer over several networks may have taken them in any order.
    void addFileOrders(const std::vector<Candidates>& lists)
    {
        constexpr std::size_t kMostChained = 4;
        for (const auto& list : lists) {
            m_orders.push_back(sequenceOf(list));
        }
        if (lists.size() < 2 || lists.size() > kMostChained) {
            return;
        }
        std::vector<std::size_t> order(lists.size());
        std::iota(order.begin(), order.end(), 0);
        do {
            Candidates chain;
            for (const auto index : order) {
                chain.insert(chain.end(), lists[index].begin(), lists[index].end());
            }
            m_chains.push_back(sequenceOf(std::move(chain)));
        } while (std::ranges::next_permutation(order).found);
    }

    void addFamilyOrders(const Candidates& model)
    {
        std::vector<std::string_view> names;
        for (const auto* candidate : model) {
            names.push_back(candidate->name);
        }
        for (const auto& order : transformersOrders(m_checkpoint, names)) {
            Candidates ordered;
            for (const auto position : order) {
                ordered.push_back(model[position]);
            }
            m_orders.push_back(sequenceOf(std::move(ordered)));
        }
    }

    static std::vector<Reading> readingsIn(
        const std::vector<Sequence>& sequences, const std::vector<ShapeIds>& groups)
    {
        std::vector<Reading> readings;
        for (const auto& sequence : sequences) {
            if (auto assignment = assignInOrder(groups, sequence.shapes)) {
                readings.push_back({&sequence, std::move(*assignment)});
            }
        }
        return readings;
    }

    static void infer(Slot& slot, const SlotCandidate& candidate, NameBasis basis)
    {
        slot.name = candidate.name;
        slot.parameter = candidate.tensor;
        slot.basis = basis;
    }

    static void inferByOrder(
        Slot& slot, const std::vector<Reading>& readings, std::size_t group, std::size_t index)
    {
        const auto* first = readings.front().at(group, index);
        bool isOneTensor = true;
        for (const auto& reading : readings) {
            const auto* candidate = reading.at(group, index);
            if (candidate == nullptr || candidate->name != first->name) {
                return;
            }
            isOneTensor = isOneTensor && candidate->tensor == first->tensor;
        }
        infer(slot, *first, NameBasis::Order);
        slot.parameter = isOneTensor ? first->tensor : kNoTensor;
    }

    /// peft saves an adapter's tensors without the adapter's own name, which they have in training.
    CandidatesByName::const_iterator findName(const std::string& name) const
    {
        constexpr std::string_view kAdapterName = ".default";
        const auto at = name.rfind(".default.");
        const auto saved = at == std::string::npos
            ? m_byName.end()
            : m_byName.find(std::string(name).erase(at, kAdapterName.size()));
        return saved != m_byName.end() ? saved : m_byName.find(name);
    }

    const SlotCandidate* candidateFor(const Slot& slot, std::string_view prefix) const
    {
        const auto byArray = m_byArray.find(slot.array);
        const auto byName = slot.name.empty() ? m_byName.end() : findName(std::string(prefix) + slot.name);
        const auto* found = byArray != m_byArray.end() ? byArray->second
            : byName != m_byName.end()                 ? byName->second
                                                       : nullptr;
        const auto shape = parameterShapeOf(m_checkpoint, slot);
        return found != nullptr && (!shape || *shape == m_checkpoint.array(found->tensor).shape) ? found
                                                                                                 : nullptr;
    }

    /// An optimizer of a sub-module saved names without that module's own. Gives the prefixes under
    /// which all its names are found: "" alone if they are found as they are.
    std::vector<std::string_view> prefixesFor(const std::vector<Slot*>& slots)
    {
        const auto fits = [&](std::string_view prefix) {
            return std::ranges::all_of(
                slots, [&](const Slot* slot) { return candidateFor(*slot, prefix) != nullptr; });
        };
        if (slots.empty() || fits("")) {
            return {""};
        }
        if (m_prefixesOf.empty()) {
            for (const auto* candidate : m_all.front().candidates) {
                const auto name = candidate->name;
                for (auto dot = name.find('.'); dot != std::string_view::npos;
                    dot = name.find('.', dot + 1)) {
                    m_prefixesOf.emplace(name.substr(dot + 1), name.substr(0, dot + 1));
                }
            }
        }
        std::vector<std::string_view> prefixes;
        for (auto [each, end] = m_prefixesOf.equal_range(slots.front()->name);
            each != end && prefixes.size() < 2; ++each) {
            if (fits(each->second)) {
                prefixes.push_back(each->second);
            }
        }
        return prefixes;
    }

    /// Links the slots whose names, or parameters, the optimizer saved. Returns whether that was all of them.
    bool linkSavedNames(Optimizer& optimizer)
    {
        std::vector<Slot*> saved;
        bool isComplete = true;
        for (auto& group : optimizer.groups) {
            for (auto& slot : group.slots) {
                if (!slot.name.empty() || m_byArray.contains(slot.array)) {
                    saved.push_back(&slot);
                } else {
                    isComplete = false;
                }
            }
        }
        const auto prefixes = prefixesFor(saved);
        for (auto* slot : saved) {
            const auto* found =
                prefixes.size() > 1 ? nullptr : candidateFor(*slot, prefixes.empty() ? "" : prefixes.front());
            if (found == nullptr && prefixes.empty()) {
                found = candidateFor(
                    {.name = withoutWrappers(slot->name), .stateTensors = slot->stateTensors}, "");
            }
            if (found != nullptr) {
                infer(*slot, *found, NameBasis::Saved);
            }
            slot->basis = slot->name.empty() ? NameBasis::None : NameBasis::Saved;
        }
        return isComplete;
    }

    const Checkpoint& m_checkpoint;
    std::map<Shape, int> m_shapeIds;
    CandidatesByName m_byName;
    std::unordered_map<const Array*, const SlotCandidate*> m_byArray;
    std::unordered_multimap<std::string_view, std::string_view> m_prefixesOf;
    /// One sequence, of every network's candidates.
    std::vector<Sequence> m_all;
    std::vector<Sequence> m_orders;
    std::vector<Sequence> m_chains;
};

} // namespace

void nameSlots(const Checkpoint& checkpoint, const std::vector<std::vector<SlotCandidate>>& networks,
    std::vector<Optimizer>& optimizers)
{
    SlotNamer namer(checkpoint, networks);
    for (auto& optimizer : optimizers) {
        namer.name(optimizer);
    }
}

} // namespace ckptview
