#include "core/analysis/compare/exceptions.h"

#include "core/analysis/blocks.h"
#include "core/io/text.h"
#include "core/weights/decoded_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// Of A's model; null for any other row.
const std::string* parameterNameAt(const Diff& diff, std::size_t row)
{
    const auto id = diff.plan->pairs[row].a;
    return id != kNoTensor && diff.plan->a->facts[id].role == Role::Parameter ? diff.plan->a->nameOf(id)
                                                                              : nullptr;
}

using NaturalSet = std::set<std::string, decltype(&naturalLess)>;

/// "layers.0 to 3" for a run of neighbours.
std::vector<std::string> asRanges(const NaturalSet& blocks)
{
    std::vector<std::string> ranges;
    for (auto first = blocks.begin(); first != blocks.end();) {
        auto last = first;
        for (auto next = std::next(first); next != blocks.end(); last = next++) {
            const auto number = parseUnsigned(lastPart(*last, '.'));
            if (!number || beforeLast(*next, '.') != beforeLast(*last, '.')
                || parseUnsigned(lastPart(*next, '.')) != *number + 1) {
                break;
            }
        }
        ranges.push_back(first == last ? *first : fmt::format("{} to {}", *first, lastPart(*last, '.')));
        first = std::next(last);
    }
    return ranges;
}

} // namespace

std::vector<std::string> stillParameters(const Diff& diff)
{
    const auto depth = naturalDepth(diff.plan->a->model().names);
    // The groups, blocks, layers and kinds in which something is not identical.
    std::unordered_set<std::string> moved;
    std::vector<const std::string*> still;
    for (std::size_t row = 0; row < diff.rows.size(); ++row) {
        const auto* name = parameterNameAt(diff, row);
        if (name != nullptr && diff.rows[row].status == Status::Identical) {
            still.push_back(name);
        } else if (name != nullptr) {
            moved.emplace(modulePrefix(*name, depth));
            moved.emplace(beforeLast(*name, '.'));
            if (const auto place = blockPlaceOf(*name)) {
                moved.emplace(place->block);
                moved.insert(place->stack + "." + std::string(place->kind));
            }
        }
    }
    NaturalSet blocks(&naturalLess);
    NaturalSet others(&naturalLess);
    for (const auto* name : still) {
        const auto place = blockPlaceOf(*name);
        const std::string layer(beforeLast(*name, '.'));
        if (!moved.contains(std::string(modulePrefix(*name, depth)))) {
            continue;
        }
        if (place && !moved.contains(std::string(place->block))) {
            blocks.emplace(place->block);
        } else if (const auto kind = place ? place->stack + "." + std::string(place->kind) : "";
            place && !moved.contains(kind)) {
            others.insert(kind);
        } else {
            others.insert(layer.empty() || moved.contains(layer) ? *name : layer);
        }
    }
    auto parts = asRanges(blocks);
    parts.insert(parts.begin(), others.begin(), others.end());
    return parts;
}

std::string outstandingChange(const Diff& diff)
{
    constexpr std::size_t kMostNamed = 3;
    constexpr std::size_t kFewestForMedian = 5;
    constexpr double kOutstanding = 10;
    std::vector<std::string> changed;
    // With "*" for the number of a block, and how many of each there are and have changed.
    std::map<std::string, std::pair<std::size_t, std::size_t>> kinds;
    // Matrices only: a bias that starts near zero always changes greatly.
    std::vector<std::pair<double, std::size_t>> changes;
    for (std::size_t row = 0; row < diff.rows.size(); ++row) {
        const auto& result = diff.rows[row];
        const auto place = blockPlaceOf(diff.plan->pairs[row].name);
        auto& [all, moved] =
            kinds[place ? place->stack + "." + std::string(place->kind) : diff.plan->pairs[row].name];
        ++all;
        if (result.status != Status::Changed) {
            continue;
        }
        ++moved;
        if (changed.size() <= kMostNamed) {
            changed.push_back(diff.plan->pairs[row].name);
        }
        if (const auto change = result.difference ? result.difference->relativeL2() : std::nullopt;
            change && parameterNameAt(diff, row) != nullptr && diff.plan->arrayA(row)->shape.size() > 1) {
            changes.emplace_back(*change, row);
        }
    }
    if (changed.size() <= kMostNamed && 2 * changed.size() < diff.rows.size()) {
        return changed.empty() ? "" : "only " + listed(changed);
    }
    const auto kindCount = kinds.size();
    std::erase_if(kinds, [](const auto& kind) { return kind.second.second == 0; });
    if (kinds.size() <= kMostNamed + 1 && 2 * kinds.size() < kindCount
        && std::ranges::all_of(
            kinds, [](const auto& kind) { return kind.second.first == kind.second.second; })) {
        changed.clear();
        for (const auto& kind : kinds) {
            changed.push_back(kind.first);
        }
        return "only " + joined(changed, ", ");
    }
    std::ranges::sort(changes);
    const double median = changes.size() < kFewestForMedian ? 0 : changes[changes.size() / 2].first;
    return median > 0 && changes.back().first >= kOutstanding * median
        ? fmt::format("{} changed {:.0f} times as much as the median matrix",
              diff.plan->pairs[changes.back().second].name, changes.back().first / median)
        : "";
}

bool isOfQuantizing(const DiffPlan& plan)
{
    return plan.a->quantization.empty() != plan.b->quantization.empty()
        && plan.a->checkpoint == plan.a->decoded && plan.b->checkpoint == plan.b->decoded;
}

std::string quantizingError(const Diff& diff)
{
    const auto& plan = *diff.plan;
    Difference whole;
    std::size_t count = 0;
    std::pair<double, std::size_t> worst;
    for (std::size_t row = 0; row < diff.rows.size() && isOfQuantizing(plan); ++row) {
        const auto& difference = diff.rows[row].difference;
        if (!difference) {
            continue;
        }
        const auto& array = plan.a->quantization.empty() ? plan.b->checkpoint->array(plan.pairs[row].b)
                                                         : plan.a->checkpoint->array(plan.pairs[row].a);
        if (!quantizationOf(array).empty()) {
            ++count;
            whole.add(*difference);
            worst = std::max(worst, std::pair(difference->relativeL2().value_or(0), row));
        }
    }
    return worst.first > 0 ? fmt::format("the relative error of the {} is {:.3g}, and worst in {} ({:.3g})",
                                 counted(count, "quantized weight"), whole.relativeL2().value_or(0),
                                 plan.pairs[worst.second].name, worst.first)
                           : "";
}

std::string networkNote(const DiffPlan& plan)
{
    const bool isAverageA = plan.a->model().isEma;
    if (isAverageA == plan.b->model().isEma) {
        return {};
    }
    const auto& path = (isAverageA ? plan.a : plan.b)->model().path;
    return fmt::format(
        "{} is a moving average{}, and {} is not marked as one: part of the change may be the average's lag.",
        isAverageA ? "A" : "B", path.empty() ? "" : " (" + path + ")", isAverageA ? "B" : "A");
}

} // namespace ckptview
