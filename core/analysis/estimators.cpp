#include "core/analysis/estimators.h"

#include "core/conventions/terms.h"
#include "core/io/text.h"

#include <algorithm>
#include <utility>

namespace ckptview {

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
                       || part.ends_with("_rng") || part == "_optimizer" || isTerm(Term::FittingRecord, part);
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
        return isTerm(Term::FittingRecord, part) || isTerm(Term::HoldsGaps, part);
    });
}

bool isEstimatorBuffer(std::string_view name, const Array& array)
{
    const auto last = lastPart(name, '.');
    return !isFloat(array.dtype) || last.starts_with('_') || last.ends_with("score_")
        || isTerm(Term::EstimatorBuffer, last);
}

} // namespace ckptview
