#pragma once

#include "core/analysis/survey.h"

namespace ckptview {

/// Whether a reader has joined the shares of a job's ranks.
bool joinsRanks(const Checkpoint& checkpoint);

// Steps of surveyOf, once the roles are assigned.

/// A distributed checkpoint saves a tied head a second time, and only the config tells. The values are
/// still read apart, in case it is wrong.
void tieByConfig(Survey& survey);
/// Links stored tensors to their decoded weights, and counts those that are quantized.
void addDecoding(Survey& survey);

} // namespace ckptview
