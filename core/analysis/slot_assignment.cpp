#include "core/analysis/slot_assignment.h"

#include "core/io/cancel.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <unordered_set>
#include <utility>

namespace ckptview {

namespace {

bool fitsShape(int slot, int candidate)
{
    return slot == kAnyShape || slot == candidate;
}

const std::vector<int>& positionsFor(const ShapeSequence& candidates, int shape)
{
    static const std::vector<int> none;
    const auto found = candidates.positionsOf.find(shape);
    return found == candidates.positionsOf.end() ? none : found->second;
}

/// A slot is settled where placing every slot as early as can be and as late as can be agree.
/// Returns false if the group cannot be placed at all.
bool settleGroup(const ShapeIds& slots, const ShapeSequence& candidates, std::unordered_set<int>& taken,
    std::vector<int>& settled)
{
    const auto isFree = [&](int at) { return !taken.contains(at); };
    std::vector<int> earliest;
    for (std::size_t slot = 0; slot < slots.size(); ++slot) {
        const int after = earliest.empty() ? -1 : earliest.back();
        int at = settled[slot];
        if (at == kUnsettled) {
            const auto& positions = positionsFor(candidates, slots[slot]);
            const auto found =
                std::find_if(std::ranges::upper_bound(positions, after), positions.end(), isFree);
            at = found == positions.end() ? -1 : *found;
        }
        if (at <= after) {
            return false;
        }
        earliest.push_back(at);
    }
    auto at = static_cast<int>(candidates.shapes.size());
    for (auto slot = slots.size(); slot-- > 0;) {
        if (settled[slot] != kUnsettled) {
            at = settled[slot];
            continue;
        }
        const auto& positions = positionsFor(candidates, slots[slot]);
        at = *std::find_if(
            std::make_reverse_iterator(std::ranges::lower_bound(positions, at)), positions.rend(), isFree);
        if (at == earliest[slot]) {
            settled[slot] = at;
            taken.insert(at);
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
    if (groups.size() * std::max(groups.size(), candidates.size()) > kMostWork) {
        return true;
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

} // namespace

ShapeSequence::ShapeSequence(ShapeIds ids)
    : shapes(std::move(ids))
{
    for (int at = 0; const auto shape : shapes) {
        positionsOf[shape].push_back(at);
        positionsOf[kAnyShape].push_back(at++);
    }
}

std::optional<Assignment> assignInOrder(const std::vector<ShapeIds>& groups, const ShapeSequence& candidates)
{
    auto assignment = unsettledFor(groups);
    std::unordered_set<int> taken;
    constexpr int kMostRounds = 16;
    for (int round = 0; round < kMostRounds; ++round) {
        const auto before = taken.size();
        for (std::size_t group = 0; group < groups.size(); ++group) {
            throwIfCancelled();
            if (!settleGroup(groups[group], candidates, taken, assignment[group])) {
                return std::nullopt;
            }
        }
        if (taken.size() == before) {
            break;
        }
    }
    const bool isOpen = std::ranges::any_of(
        assignment, [](const auto& group) { return std::ranges::count(group, kUnsettled) > 0; });
    if (isOpen && groups.size() > 1 && !settleJointly(groups, candidates.shapes, assignment)) {
        return std::nullopt;
    }
    return assignment;
}

Assignment assignByShape(const std::vector<ShapeIds>& groups, const ShapeSequence& candidates)
{
    std::map<int, int> slotsOfShape;
    for (const auto& group : groups) {
        for (const auto shape : group) {
            ++slotsOfShape[shape];
        }
    }
    auto assignment = unsettledFor(groups);
    for (std::size_t group = 0; group < groups.size(); ++group) {
        for (std::size_t slot = 0; slot < groups[group].size(); ++slot) {
            const auto shape = groups[group][slot];
            if (const auto& positions = positionsFor(candidates, shape);
                slotsOfShape[shape] == 1 && positions.size() == 1) {
                assignment[group][slot] = positions.front();
            }
        }
    }
    return assignment;
}

} // namespace ckptview
