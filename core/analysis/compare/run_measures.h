#pragma once

#include "core/analysis/compare/run.h"

namespace ckptview {

/// Reads `current` whole, and compares its parameters with those of `earlier`, which may be null.
/// Takes the result from `cacheFolder` if the paths, sizes and times of both are the same.
RunMeasures measuresOf(const SurveyPtr& current, const SurveyPtr& earlier, const std::string& cacheFolder);

} // namespace ckptview
