#pragma once

#include "core/analysis/runs/run.h"

#include <optional>
#include <string>
#include <vector>

namespace ckptview {

/// How far run B is from run A at one step that both saved.
struct StepDistance {
    double step = 0;
    std::string pathA;
    std::string pathB;
    std::string fileA;
    std::string fileB;
    /// "Earlier" is A, and "later" is B.
    WeightSums whole;
    std::vector<TensorMeasure> tensors;
    bool isIdentical = false;
    /// Parameters that only one has, or that differ in shape or cannot be read.
    std::size_t unpaired = 0;
    std::string error;
};

struct RunDistance {
    /// "step", or what stands in where the checkpoints save none.
    std::string unit;
    std::vector<StepDistance> steps;

    /// The last of those that the runs start with.
    const StepDistance* lastIdentical() const;
    const StepDistance* firstDifferent() const;
};

/// |b - a| / |a|; NaN where values that are not finite differ, and nothing where nothing pairs.
std::optional<double> distanceOf(const WeightSums& sums);

/// Reads the models of both runs at each step that both saved.
RunDistance distanceBetween(const Run& a, const Run& b, const RunOptions& options, Progress& progress);

} // namespace ckptview
