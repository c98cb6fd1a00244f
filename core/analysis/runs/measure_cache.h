#pragma once

#include "core/analysis/runs/run.h"

#include <optional>

namespace ckptview {

/// The measures kept for this version of `point` after this version of `predecessor`, which may be
/// null. Nothing for an entry of another version, or a damaged one.
std::optional<RunMeasures> loadMeasures(
    const RunPoint& point, const RunPoint* predecessor, const RunOptions& options);
void saveMeasures(const RunMeasures& measures, const RunPoint& point, const RunPoint* predecessor,
    const RunOptions& options);

} // namespace ckptview
