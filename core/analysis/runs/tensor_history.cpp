#include "core/analysis/runs/tensor_history.h"

#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/layouts/opening.h"

#include <algorithm>
#include <utility>

namespace ckptview {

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
    for (std::size_t i = 0, count = std::min(steps.size(), kMostSnapshots); i < count; ++i) {
        throwIfCancelled();
        const auto at = steps[i * (steps.size() - 1) / std::max<std::size_t>(count - 1, 1)];
        try {
            const auto survey = surveyOf(openCheckpoint(run.points[at].path), options.forSurvey());
            auto quantiles = distributionOf(survey->checkpoint->array(findTensor(*survey, name))).quantiles;
            survey->checkpoint->verifyUnchanged();
            if (!quantiles.empty()) {
                history.push_back({at, std::move(quantiles)});
            }
        } catch (const Error& error) {
            // The run's own findings say why a checkpoint cannot be read.
            if (error.isOutage()) {
                throw;
            }
        }
    }
    return history;
}

} // namespace ckptview
