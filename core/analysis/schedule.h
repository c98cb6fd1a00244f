#pragma once

#include "core/analysis/survey.h"

#include <optional>
#include <string>
#include <vector>

namespace ckptview {

/// A scheduler's learning rate from its first step on, where the saved state determines it.
struct Schedule {
    struct Line {
        /// The first of the groups that have this rate, and how many they are.
        std::size_t group = 0;
        std::size_t groups = 1;
        /// For each of the steps.
        std::vector<double> rates;
    };

    std::string path;
    /// "CosineAnnealingLR", or the Trainer's "cosine"; "" if unknown.
    std::string kind;
    /// What it was checked against; or, without lines, why there are none. In sentences.
    std::string remark;
    /// What the scheduler counts: "step", "epoch" or "scheduler step".
    std::string unit;
    double now = 0;
    /// The last step, where the schedule has one.
    std::optional<double> end;
    /// Every step of a short schedule, else evenly spaced ones; `now` is among them.
    std::vector<double> steps;
    std::vector<Line> lines;
};

/// One for each scheduler. It has lines only if they agree with any rates that the file saved and logged.
std::vector<Schedule> schedulesOf(const Survey& survey);

} // namespace ckptview
