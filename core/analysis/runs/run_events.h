#pragma once

#include "core/analysis/runs/run.h"

namespace ckptview {

/// Sets the run's events and each checkpoint's `suspect`, from what is known so far.
void findEvents(Run& run);

} // namespace ckptview
