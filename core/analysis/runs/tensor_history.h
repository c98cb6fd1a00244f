#pragma once

#include "core/analysis/runs/run.h"
#include "core/numerics/distribution.h"

#include <string>
#include <vector>

namespace ckptview {

/// A tensor's values at one checkpoint of a run.
struct TensorSnapshot {
    std::size_t point = 0;
    /// At kQuantileLevels.
    std::vector<double> quantiles;
};

/// Of the tensor with this name in the model, at the run's checkpoints that have finite values of it.
/// Of a long run it takes 64, evenly spread.
std::vector<TensorSnapshot> historyOfTensor(
    const Run& run, const std::string& name, const RunOptions& options);

} // namespace ckptview
