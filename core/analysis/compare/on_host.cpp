#include "core/analysis/errands.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// Whether the plan allows this result, since what shows a row relies on that.
bool fitsPlan(const DiffPlan& plan, std::size_t row, const PairResult& result)
{
    if (row >= plan.pairs.size() || result.otherRow >= plan.pairs.size()) {
        return false;
    }
    if (plan.isComparable(row)) {
        return result.status == Status::Unreadable || (result.status <= Status::Changed && result.difference);
    }
    const auto status = plan.arrayA(row) == nullptr ? Status::OnlyB
        : plan.arrayB(row) == nullptr               ? Status::OnlyA
                                                    : Status::OtherShape;
    return result.status == status && !result.difference;
}

} // namespace

const Host* hostOf(const DiffPlan& plan)
{
    const auto* host = hostOf(*plan.a->checkpoint);
    return host == hostOf(*plan.b->checkpoint) ? host : nullptr;
}

PlanRecipe recipeOf(const DiffPlan& plan)
{
    const auto sideOf = [](const Survey& survey) {
        return PlanRecipe::Side{recipeOf(*survey.checkpoint), survey.options.model, survey.options.view};
    };
    // Named one by one, so that a new option cannot stay behind. A host's files have no hashes.
    const auto& [all, atol, rtol, renamings, trustsHashes] = plan.options;
    PlanRecipe recipe{{sideOf(*plan.a), sideOf(*plan.b)}, all, atol, rtol};
    for (const auto& renaming : renamings) {
        recipe.renamings.push_back(renaming.rule());
    }
    for (const auto& pair : plan.pairs) {
        recipe.pairs =
            digestOf(toWire(pair.a, pair.b, pair.viewA != nullptr, pair.viewB != nullptr), recipe.pairs);
    }
    return recipe;
}

void compareOn(const Host& host, const DiffPlan& plan, Progress& progress,
    const std::function<void(std::size_t, PairResult)>& take)
{
    std::vector<bool> hasCome(plan.pairs.size());
    const auto adopt = [&](DiffNews news) {
        for (auto& [row, result] : news.rows) {
            host.require(fitsPlan(plan, row, result));
            hasCome[row] = true;
            take(row, std::move(result));
        }
        news.advance.showIn(progress);
        return std::string();
    };
    adopt(host.follow(
        kCompareErrand, [&](WireReader news) { return adopt(fromWire<DiffNews>(news)); }, recipeOf(plan)));
    host.require(std::ranges::count(hasCome, false) == 0);
}

} // namespace ckptview
