#include "core/analysis/runs/tensor_history.h"

#include "core/analysis/runs/errands.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/layouts/opening.h"
#include "core/remote/locations.h"

#include <algorithm>
#include <utility>

namespace ckptview {

std::vector<std::vector<double>> quantilesAt(
    const std::vector<std::string>& paths, const std::string& name, const RunOptions& options)
{
    std::vector<std::vector<double>> all;
    if (const auto* host = hostAt(paths)) {
        all = host->ask(kQuantilesErrand, paths, name, options);
        host->require(all.size() == paths.size() && std::ranges::all_of(all, [](const auto& each) {
            return each.empty() || each.size() == kQuantileLevels.size();
        }));
        return all;
    }
    for (const auto& path : paths) {
        throwIfCancelled();
        auto& kept = all.emplace_back();
        try {
            const auto survey = surveyOf(openCheckpoint(path), options.forSurvey());
            auto quantiles = distributionOf(survey->checkpoint->array(findTensor(*survey, name))).quantiles;
            survey->checkpoint->verifyUnchanged();
            kept = std::move(quantiles);
        } catch (const Error& error) {
            // The run's own findings say why a checkpoint cannot be read.
            if (error.isOutage()) {
                throw;
            }
        }
    }
    return all;
}

std::vector<TensorSnapshot> historyOfTensor(
    const Run& run, const std::string& name, const RunOptions& options)
{
    constexpr std::size_t kMostSnapshots = 64;
    std::vector<std::size_t> steps;
    for (std::size_t at = 0; at < run.points.size(); ++at) {
        if (run.points[at].isUsable() && run.points[at].isStep()) {
            steps.push_back(at);
        }
    }
    std::vector<TensorSnapshot> history;
    std::vector<std::string> paths;
    for (std::size_t i = 0, count = std::min(steps.size(), kMostSnapshots); i < count; ++i) {
        history.push_back({steps[i * (steps.size() - 1) / std::max<std::size_t>(count - 1, 1)]});
        paths.push_back(run.points[history.back().point].path);
    }
    for (std::size_t i = 0; auto& quantiles : quantilesAt(paths, name, options)) {
        history[i++].quantiles = std::move(quantiles);
    }
    std::erase_if(history, [](const TensorSnapshot& snapshot) { return snapshot.quantiles.empty(); });
    return history;
}

} // namespace ckptview
