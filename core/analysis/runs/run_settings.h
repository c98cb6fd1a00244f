#pragma once

#include "core/analysis/runs/run.h"

namespace ckptview {

/// Fills in the run's settings from its settings files, and from the configs and optimizers of its
/// first and last checkpoint: what differs between those two was not chosen, but reached.
void readRunSettings(Run& run, const RunOptions& options, const Run* earlier);

} // namespace ckptview
