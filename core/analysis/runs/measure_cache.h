#pragma once

#include "core/analysis/runs/run.h"

#include <optional>

namespace ckptview {

/// Gives the checkpoints the measures that were kept for these versions of them and of their predecessors,
/// and orders them by what that tells of copies. An entry that is damaged counts as none.
void takeCachedMeasures(std::vector<RunPoint>& points, const RunOptions& options);

void saveMeasures(const RunMeasures& measures, const RunPoint& point, const RunPoint* predecessor,
    const RunOptions& options);

} // namespace ckptview
