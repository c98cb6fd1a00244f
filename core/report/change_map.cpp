#include "core/report/change_map.h"

#include "core/analysis/reading_order.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>

namespace ckptview {

std::vector<NodeId> pairOrder(const DiffPlan& plan)
{
    std::vector<NodeId> order(plan.pairs.size());
    std::iota(order.begin(), order.end(), 0);
    if (plan.isOfTraces()) {
        return order;
    }
    std::size_t next = 0;
    const auto ranksIn = [&next](const Survey& survey) {
        std::vector<std::size_t> ranks(survey.facts.size());
        for (const auto id : readingOrder(survey)) {
            ranks[id] = next++;
        }
        return ranks;
    };
    const auto ranksA = ranksIn(*plan.a);
    const auto ranksB = ranksIn(*plan.b);
    std::ranges::stable_sort(order, {}, [&](NodeId row) {
        const auto& pair = plan.pairs[row];
        return pair.a != kNoTensor ? ranksA[pair.a] : ranksB[pair.b];
    });
    return order;
}

LayerGridPtr pairGrid(const DiffPlan& plan, const std::vector<NodeId>& order)
{
    std::vector<LayerGrid::Item> items;
    for (const auto row : order) {
        const auto& pair = plan.pairs[row];
        const auto& facts = pair.a != kNoTensor ? plan.a->facts[pair.a] : plan.b->facts[pair.b];
        if (facts.role == Role::Parameter && !plan.isOfTraces()) {
            items.push_back({pair.name, row});
        }
    }
    return layerGridOf(std::move(items));
}

LayerMapPtr changeMap(const DiffPtr& diff, LayerGridPtr grid)
{
    using State = LayerReading::State;
    return layerMapOf(
        std::move(grid), "Relative change", LayerMap::Scaling::Shared,
        [diff](std::uint32_t row) -> LayerReading {
            const auto& result = diff->rows[row];
            if (result.status == Status::Pending || result.status == Status::Identical) {
                return {result.status == Status::Pending ? State::Pending : State::Same};
            }
            if (result.nonFiniteA > 0U || result.nonFiniteB > 0U) {
                return {State::NonFinite};
            }
            if (const auto change = result.difference ? result.difference->relativeL2() : std::nullopt;
                change && std::isfinite(*change)) {
                return {State::Value, *change};
            }
            return {
                result.difference || result.status == Status::Unreadable ? State::Unknown : State::Unmatched};
        },
        [diff](std::uint32_t row) {
            const auto* array =
                diff->plan->arrayA(row) != nullptr ? diff->plan->arrayA(row) : diff->plan->arrayB(row);
            const auto& result = diff->rows[row];
            return fmt::format("{}, {}{}", shapeText(array->shape), titleOf(result.status),
                result.difference && result.difference->squaresA == 0 && !result.difference->isEqual
                    ? " from all zeros"
                    : "");
        });
}

} // namespace ckptview
