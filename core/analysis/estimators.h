#pragma once

#include "core/analysis/networks.h"

#include <string_view>
#include <vector>

namespace ckptview {

/// The class of the scikit-learn estimator that a pickle is, or ""; "Pipeline" for one of several steps.
std::string_view estimatorClassOf(const Checkpoint& checkpoint);

/// All that the estimator learned, as one network, without what only its fitting needed.
std::vector<Network> estimatorNetworks(const Checkpoint& checkpoint, std::vector<bool> isTaken);

/// Whether scikit-learn means NaN here as "none": a candidate that failed, a missing category, an empty
/// column.
bool marksGapsWithNan(std::string_view path);

/// Whether an estimator's array describes its data or its structure, or repeats another, and was not fitted.
bool isEstimatorBuffer(std::string_view name, const Array& array);

} // namespace ckptview
