#include "core/analysis/estimators.h"

#include "core/io/text.h"

#include <algorithm>
#include <utility>

namespace ckptview {

namespace {

/// What a search, a cross-validation or a selection of features noted on the way to its result.
bool isRecordOfFitting(std::string_view attribute)
{
    return isOneOf(attribute,
        {"cv_results_", "cv_values_", "scores_", "grid_scores_", "pvalues_", "coefs_paths_", "coef_path_",
            "mse_path_", "oob_decision_function_", "oob_prediction_", "oob_scores_", "oob_improvement_",
            "param_grid", "param_distributions"});
}

} // namespace

std::string_view estimatorClassOf(const Checkpoint& checkpoint)
{
    const std::string_view name = checkpoint.root().className();
    return name.starts_with("sklearn.") ? lastPart(name, '.') : std::string_view();
}

std::vector<Network> estimatorNetworks(const Checkpoint& checkpoint, std::vector<bool> isTaken)
{
    for (TensorId id{}; id < checkpoint.tensorCount(); ++id) {
        isTaken[id] = isTaken[id]
            || std::ranges::any_of(split(checkpoint.tensors[id].path, '/'), [](std::string_view part) {
                   return part.starts_with("_best_") || part.ends_with("random_state")
                       || part.ends_with("_rng") || part == "_optimizer" || isRecordOfFitting(part);
               });
    }
    auto network = networkAt(checkpoint, isTaken, "");
    network.isWeights = true;
    network.reason = "These are the estimator's arrays, without the state of its fitting.";
    return network.tensors.empty() ? std::vector<Network>() : std::vector{std::move(network)};
}

bool marksGapsWithNan(std::string_view path)
{
    return std::ranges::any_of(split(path, '/'), [](std::string_view part) {
        return isRecordOfFitting(part) || isOneOf(part, {"categories_", "statistics_", "_fit_X"});
    });
}

bool isEstimatorBuffer(std::string_view name, const Array& array)
{
    const auto last = lastPart(name, '.');
    return !isFloat(array.dtype) || last.starts_with('_') || last.ends_with("score_")
        || isOneOf(last, {"classes_", "class_weight_"});
}

} // namespace ckptview
