#pragma once

#include "core/analysis/runs/run.h"

#include <optional>
#include <string>
#include <vector>

namespace ckptview {

/// A run's losses at its checkpoints, saved or logged.
class LossHistory {
public:
    explicit LossHistory(const Run& run);

    /// The later loss over the earlier, by the most trusted loss that both have.
    std::optional<double> ratio(std::size_t earlier, std::size_t later) const;
    /// For each checkpoint, sentences on losses that blew up there.
    std::vector<std::vector<std::string>> blowUps() const;

private:
    struct Loss {
        std::string name;
        bool isValidation = false;
        /// By checkpoint; nothing where it has none.
        std::vector<std::optional<double>> values;
        std::vector<bool> isSaved;
    };

    bool validationHolds(std::size_t at) const;

    const Run& m_run;
    /// Validation losses first.
    std::vector<Loss> m_losses;
};

/// For each checkpoint, sentences on a loss scale or a weight norm that blew up there.
std::vector<std::vector<std::string>> scaleAndNormBlowUps(const Run& run, const LossHistory& losses);

struct LoggedSpike {
    const Curve* curve = nullptr;
    double position = 0;
    /// As a clause: "loss jumped to 14 at step 67, from about 0.27".
    std::string seen;
};
/// The logged losses that are not finite, or far above their running level.
std::vector<LoggedSpike> spikesIn(const Log& log);

} // namespace ckptview
