#pragma once

#include "core/analysis/runs/run.h"

#include <optional>
#include <string>
#include <vector>

namespace ckptview {

/// Puts the checkpoints in training order, finds the copies as far as the measures tell, and puts each
/// after its original.
void orderPoints(std::vector<RunPoint>& points);

/// For each checkpoint, the one that its changes are measured from; nothing for the first and for copies.
std::vector<std::optional<std::size_t>> predecessorsIn(const std::vector<RunPoint>& points);
/// Gives a checkpoint the measures that were taken after `predecessor`, which may be null.
void keepMeasures(RunPoint& point, RunMeasures measures, const RunPoint* predecessor);
/// Drops the measures whose predecessor is no longer the same.
void dropStaleMeasures(std::vector<RunPoint>& points);

} // namespace ckptview
