#pragma once

#include "core/analysis/survey.h"
#include "core/numerics/pool.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ckptview {

/// The step that Adam's saved moments make for one parameter at the saved rate, without weight decay.
struct SlotUpdate {
    const Optimizer* optimizer = nullptr;
    std::size_t group = 0;
    const Slot* slot = nullptr;
    std::uint64_t elements = 0;
    double rate = 0;
    /// The RMS of m̂ / (√v̂ + eps): near 1 where the gradients agree from step to step, and near 0 where they
    /// cancel.
    double directionRms = 0;
    /// Absent where the file does not settle which parameter this is.
    std::optional<double> weightRms;

    double updateRms() const { return rate * directionRms; }
    std::optional<double> relative() const
    {
        return weightRms > 0 ? std::optional(updateRms() / *weightRms) : std::nullopt;
    }
};

struct AdamUpdates {
    SurveyPtr survey;
    std::vector<SlotUpdate> updates;
    /// What was left out and why, in sentences.
    std::vector<std::string> notes;
};

/// What adamUpdatesOf would read; 0 if the file has no state of Adam's.
std::uint64_t adamUpdateBytes(const Survey& survey);
/// Reads the moments and the weights, a chunk at a time.
std::shared_ptr<const AdamUpdates> adamUpdatesOf(const SurveyPtr& survey, Progress& progress);

} // namespace ckptview
