#pragma once

#include "core/analysis/runs/run.h"
#include "core/numerics/difference.h"

#include <vector>

namespace ckptview {

/// Reads consecutive checkpoints whole, and compares each one's networks with those before it. The
/// first is compared with `earlier`, which may be null. Leaves `after` empty.
std::vector<RunMeasures> measureBatch(const SurveyPtr& earlier, const std::vector<SurveyPtr>& surveys);

WeightSums sumsOf(const Difference& difference);

} // namespace ckptview
