#include "core/analysis/slot_names.h"

#include "core/io/cancel.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

namespace ckptview {
namespace {

constexpr int kAnyShape = -1;
constexpr int kUnsettled = -1;

/// Shapes are numbered. A slot without state has any shape.
using ShapeIds = std::vector<int>;
/// For each group and slot, a position among the candidates or kUnsettled.
using Assignment = std::vector<std::vector<int>>;

bool fitsShape(int slot, int candidate)
{
    return slot == kAnyShape || slot == candidate;
}

std::optional<Shape> parameterShapeOf(const Checkpoint& checkpoint, const Slot& slot)
{
    std::optional<Shape> shape;
    Shape rows;
    Shape columns;
    for (const auto id : slot.stateTensors) {
        const auto key = checkpoint.tensors[id].key();
        const auto& array = checkpoint.array(id);
        // Adafactor keeps one factor for the rows and one for the columns.
        if (key == "row_var" || key == "exp_avg_sq_row") {
            rows = array.shape;
        } else if (key == "col_var" || key == "exp_avg_sq_col") {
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

/// A slot is settled where placing every slot as early as can be and as late as can be agree.
/// Returns false if the group cannot be placed at all.
bool settleGroup(const ShapeIds& slots, const ShapeIds& candidates, std::vector<int>& owner, int group,
    std::vector<int>& settled)
{
    const auto count = static_cast<int>(candidates.size());
    const auto isOpen = [&](std::size_t slot, int at) {
        return settled[slot] != kUnsettled
            ? at == settled[slot]
            : owner[at] == kUnsettled && fitsShape(slots[slot], candidates[at]);
    };
    std::vector<int> earliest;
    for (int at = 0; earliest.size() < slots.size(); ++at) {
        if (at == count) {
            return false;
        }
        if (isOpen(earliest.size(), at)) {
            earliest.push_back(at);
        }
    }
    int at = count - 1;
    for (auto slot = slots.size(); slot-- > 0; --at) {
        while (!isOpen(slot, at)) {
            --at;
        }
        if (at == earliest[slot]) {
            settled[slot] = at;
            owner[at] = group;
        }
    }
    return true;
}

/// Groups also constrain each other in ways that one group at a time cannot see. This tries every
/// interleaving, as long as that is cheap. Returns false if there is none.
bool settleJointly(const std::vector<ShapeIds>& groups, const ShapeIds& candidates, Assignment& assignment)
{
    using Placed = std::vector<std::uint32_t>;
    constexpr std::size_t kMostWork = 400'000;
    std::size_t slots = 0;
    for (const auto& group : groups) {
        slots += group.size();
    }
    const auto forEachStep = [&](Placed placed, std::size_t at, const auto& take) {
        std::size_t done = 0;
        for (const auto each : placed) {
            done += each;
        }
        if (slots - done < candidates.size() - at) {
            take(placed, groups.size());
        }
        for (std::size_t group = 0; group < groups.size(); ++group) {
            const auto slot = placed[group]++;
            if (slot < groups[group].size() && fitsShape(groups[group][slot], candidates[at])
                && (assignment[group][slot] == kUnsettled || std::cmp_equal(assignment[group][slot], at))) {
                take(placed, group);
            }
            --placed[group];
        }
    };
    if (slots > candidates.size()) {
        return false;
    }

    std::vector<std::set<Placed>> reachable{{Placed(groups.size())}};
    for (std::size_t at = 0, work = 0; at < candidates.size(); ++at) {
        std::set<Placed> next;
        for (const auto& placed : reachable.back()) {
            forEachStep(placed, at, [&](const Placed& to, std::size_t) { next.insert(to); });
        }
        if (work += next.size() * groups.size(); work > kMostWork) {
            return true;
        }
        reachable.push_back(std::move(next));
    }
    if (reachable.back().empty()) {
        return false;
    }

    std::map<std::pair<std::size_t, std::size_t>, std::set<std::size_t>> places;
    for (auto at = candidates.size(); at-- > 0;) {
        std::erase_if(reachable[at], [&](const Placed& placed) {
            bool leadsOn = false;
            forEachStep(placed, at, [&](const Placed& to, std::size_t group) {
                if (!reachable[at + 1].contains(to)) {
                    return;
                }
                leadsOn = true;
                if (group < groups.size()) {
                    places[{group, placed[group]}].insert(at);
                }
            });
            return !leadsOn;
        });
    }
    for (const auto& [slot, options] : places) {
        if (options.size() == 1) {
            assignment[slot.first][slot.second] = static_cast<int>(*options.begin());
        }
    }
    return true;
}

Assignment unsettledFor(const std::vector<ShapeIds>& groups)
{
    Assignment assignment;
    for (const auto& group : groups) {
        assignment.emplace_back(group.size(), kUnsettled);
    }
    return assignment;
}

/// Each group lists its parameters in the model's order. Nothing if no assignment does that.
std::optional<Assignment> assignInOrder(const std::vector<ShapeIds>& groups, const ShapeIds& candidates)
{
    auto assignment = unsettledFor(groups);
    std::vector<int> owner(candidates.size(), kUnsettled);
    constexpr int kMostRounds = 16;
    for (int round = 0; round < kMostRounds; ++round) {
        const auto before = owner;
        for (std::size_t group = 0; group < groups.size(); ++group) {
            throwIfCancelled();
            if (!settleGroup(groups[group], candidates, owner, static_cast<int>(group), assignment[group])) {
                return std::nullopt;
            }
        }
        if (owner == before) {
            break;
        }
    }
    const bool isOpen = std::ranges::any_of(
        assignment, [](const auto& group) { return std::ranges::count(group, kUnsettled) > 0; });
    if (isOpen && groups.size() > 1 && !settleJointly(groups, candidates, assignment)) {
        return std::nullopt;
    }
    return assignment;
}

/// Without an order, only a shape that occurs once settles a name.
Assignment assignByShape(const std::vector<ShapeIds>& groups, const ShapeIds& candidates)
{
    std::map<int, std::vector<int>> candidatesOfShape;
    std::map<int, int> slotsOfShape;
    for (std::size_t at = 0; at < candidates.size(); ++at) {
        candidatesOfShape[candidates[at]].push_back(static_cast<int>(at));
    }
    for (const auto& group : groups) {
        for (const auto shape : group) {
            ++slotsOfShape[shape];
        }
    }
    auto assignment = unsettledFor(groups);
    for (std::size_t group = 0; group < groups.size(); ++group) {
        for (std::size_t slot = 0; slot < groups[group].size(); ++slot) {
            if (const auto shape = groups[group][slot];
                slotsOfShape[shape] == 1 && candidatesOfShape[shape].size() == 1) {
                assignment[group][slot] = candidatesOfShape[shape].front();
            }
        }
    }
    return assignment;
}

/// An optimizer over several networks may have taken them in any order. Nothing for too many to try.
std::vector<std::vector<SlotCandidate>> chainsOf(const std::vector<std::vector<SlotCandidate>>& networks)
{
    constexpr std::size_t kMostChained = 4;
    std::vector<std::vector<SlotCandidate>> chains;
    if (networks.size() < 2 || networks.size() > kMostChained) {
        return chains;
    }
    std::vector<std::size_t> order(networks.size());
    std::iota(order.begin(), order.end(), 0);
    do {
        auto& chain = chains.emplace_back();
        for (const auto index : order) {
            chain.insert(chain.end(), networks[index].begin(), networks[index].end());
        }
    } while (std::ranges::next_permutation(order).found);
    return chains;
}

/// Links the slots whose names, or parameters, the optimizer saved. Returns whether that was all of them.
bool linkSavedNames(
    const Checkpoint& checkpoint, const std::vector<SlotCandidate>& candidates, Optimizer& optimizer)
{
    std::unordered_map<std::string_view, const SlotCandidate*> byName;
    std::unordered_map<const Array*, const SlotCandidate*> byArray;
    for (const auto& candidate : candidates) {
        byName.emplace(candidate.name, &candidate);
        byName.emplace(candidate.key, &candidate);
        byArray.emplace(&checkpoint.array(candidate.tensor), &candidate);
    }
    bool isComplete = true;
    for (auto& group : optimizer.groups) {
        for (auto& slot : group.slots) {
            const SlotCandidate* found = byArray.contains(slot.array) ? byArray[slot.array]
                : !slot.name.empty() && byName.contains(slot.name)    ? byName[slot.name]
                                                                      : nullptr;
            // Names saved from a sub-module can collide with another layer's.
            if (const auto shape = parameterShapeOf(checkpoint, slot);
                found != nullptr && (!shape || *shape == checkpoint.array(found->tensor).shape)) {
                slot.parameter = found->tensor;
                slot.name = found->name;
            }
            slot.reason = slot.name.empty() ? "The file does not settle which parameter this is."
                                            : "The optimizer saved which parameter this is.";
            isComplete = isComplete && !slot.name.empty();
        }
    }
    return isComplete;
}

} // namespace

void nameSlots(const Checkpoint& checkpoint, const std::vector<std::vector<SlotCandidate>>& networks,
    Optimizer& optimizer)
{
    std::vector<SlotCandidate> all;
    for (const auto& network : networks) {
        all.insert(all.end(), network.begin(), network.end());
    }
    if (linkSavedNames(checkpoint, all, optimizer)) {
        return;
    }
    std::ranges::stable_sort(all, {}, &SlotCandidate::tensor);

    std::map<Shape, int> shapeIds;
    const auto idOf = [&](const Shape& shape) {
        return shapeIds.emplace(shape, static_cast<int>(shapeIds.size())).first->second;
    };
    const auto shapesOf = [&](const std::vector<SlotCandidate>& candidates) {
        ShapeIds ids;
        for (const auto& candidate : candidates) {
            ids.push_back(idOf(checkpoint.array(candidate.tensor).shape));
        }
        return ids;
    };
    std::vector<ShapeIds> groups;
    for (const auto& group : optimizer.groups) {
        auto& ids = groups.emplace_back();
        for (const auto& slot : group.slots) {
            // L-BFGS keeps one flat state for everything under its first slot.
            const auto shape = optimizer.kind == "LBFGS" ? std::nullopt : parameterShapeOf(checkpoint, slot);
            ids.push_back(shape ? idOf(*shape) : kAnyShape);
        }
    }

    // Every network that fits is a possible reading; a name must be the same in all of them.
    std::vector<std::pair<const std::vector<SlotCandidate>*, Assignment>> readings;
    const auto tryInOrder = [&](const std::vector<std::vector<SlotCandidate>>& lists) {
        for (const auto& list : lists) {
            if (auto assignment = assignInOrder(groups, shapesOf(list))) {
                readings.emplace_back(&list, std::move(*assignment));
            }
        }
    };
    std::vector<std::vector<SlotCandidate>> chains;
    if (checkpoint.keepsOrder) {
        tryInOrder(networks);
        if (readings.empty()) {
            chains = chainsOf(networks);
            tryInOrder(chains);
        }
    }
    const bool isByOrder = !readings.empty();
    if (!isByOrder) {
        readings.emplace_back(&all, assignByShape(groups, shapesOf(all)));
    }

    for (std::size_t group = 0; group < groups.size(); ++group) {
        for (std::size_t index = 0; index < groups[group].size(); ++index) {
            const auto candidateIn = [&](const auto& reading) {
                return reading.second[group][index] == kUnsettled
                    ? nullptr
                    : &(*reading.first)[reading.second[group][index]];
            };
            const auto* first = candidateIn(readings.front());
            auto& slot = optimizer.groups[group].slots[index];
            if (!slot.name.empty() || !std::ranges::all_of(readings, [&](const auto& reading) {
                    return candidateIn(reading) != nullptr && candidateIn(reading)->name == first->name;
                })) {
                continue;
            }
            slot.name = first->name;
            const auto isSameTensor = [&](const auto& reading) {
                return candidateIn(reading)->tensor == first->tensor;
            };
            slot.parameter = std::ranges::all_of(readings, isSameTensor) ? first->tensor : kNoTensor;
            slot.isInferred = true;
            slot.reason = isByOrder ? "Inferred: the shapes, taken in order, fit no other parameter."
                                    : "Inferred: no other parameter has this shape.";
        }
    }
}

} // namespace ckptview
