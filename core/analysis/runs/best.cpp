#include "core/analysis/runs/best.h"

#include "core/analysis/runs/run_logs.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

namespace ckptview {

namespace {

std::optional<Best> bestBy(const Run& run, const Goal& goal)
{
    const auto values = valuesOf(run, goal.metric);
    std::optional<Best> best;
    for (std::size_t at = 0; at < values.size(); ++at) {
        // What only a copy saved is true of its original.
        const auto point = run.points[at].sameAs.value_or(at);
        if (std::isfinite(values[at]) && run.points[point].isUsable() && run.points[point].isStep()
            && (!best || (goal.isLowerBetter ? values[at] < best->value : values[at] > best->value))) {
            best = {goal, point, values[at]};
        }
    }
    return best;
}

/// The likeliest first.
std::vector<Goal> usualGoals(const Run& run, const std::vector<std::string>& names)
{
    std::vector<Goal> goals;
    for (const auto& name : names) {
        const bool isAccuracy = hasTerm(Term::AccuracyWord, name) && isLowerBetter(name) == false
            && !hasTerm(Term::NotALoss, name);
        if (!isAccuracy && !isLossName(name)) {
            continue;
        }
        // A name in a writer's folder called "validation" is a validation's too.
        const bool isValidation = hasTerm(Term::ValidationWord, name)
            || std::ranges::any_of(run.log().curves, [&](const Curve& curve) {
                   return curve.name == name
                       && isOneOf(fileNameOf(folderOf(curve.source)), {"validation", "val", "eval"});
               });
        if (isValidation) {
            goals.push_back({name, !isAccuracy});
        }
    }
    std::ranges::stable_sort(goals, {}, [](const Goal& goal) {
        return std::tuple(!goal.isLowerBetter, hasWord(goal.metric, {"test"}), goal.metric.size());
    });
    if (const auto point =
            std::ranges::find_if(run.points, [](const RunPoint& each) { return each.monitored.has_value(); });
        point != run.points.end()) {
        goals.insert(goals.begin(), point->monitored.value_or(Goal()));
    }
    return goals;
}

} // namespace

Goal parseGoal(const std::string& text)
{
    if (text.ends_with(":min") || text.ends_with(":max")) {
        return {text.substr(0, text.size() - 4), text.ends_with("min")};
    }
    const auto isLower = isLowerBetter(text);
    if (!isLower) {
        throw Error(fmt::format(
            "the name {0} does not say whether lower or higher is better; write {0}:min or {0}:max", text));
    }
    return {text, *isLower};
}

std::optional<Best> bestOf(const Run& run, const std::optional<Goal>& goal)
{
    const auto names = metricNamesOf(run);
    auto goals = goal ? std::vector{*goal} : usualGoals(run, names);
    for (const auto& name : names) {
        if (goal && (name.ends_with("/" + goal->metric) || name == "eval_" + goal->metric)) {
            goals.push_back({name, goal->isLowerBetter});
        }
    }
    for (const auto& each : goals) {
        if (auto best = bestBy(run, each)) {
            return best;
        }
    }
    return std::nullopt;
}

} // namespace ckptview
