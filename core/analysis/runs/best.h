#pragma once

#include "core/analysis/runs/run.h"

#include <optional>
#include <string>

namespace ckptview {

struct Best {
    Goal goal;
    std::size_t point = 0;
    double value = 0;
};

/// From "NAME", "NAME:min" or "NAME:max". Throws Error if neither the text nor the name says which way.
Goal parseGoal(const std::string& text);

/// The checkpoint with the best value at its own step, never a copy. Without a goal, by what the trainer
/// monitored, else a validation loss, else a validation accuracy.
std::optional<Best> bestOf(const Run& run, const std::optional<Goal>& goal);

} // namespace ckptview
