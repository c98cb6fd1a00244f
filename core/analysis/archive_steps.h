#pragma once

#include "core/analysis/survey.h"

namespace ckptview {

/// In an archive of several checkpoints, a member's step and epoch hold only for that member's weights.
/// Blanks them, with a warning, unless the model lies in that member.
void dropCountersOfOtherMembers(Survey& survey);

} // namespace ckptview
