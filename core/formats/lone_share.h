#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

/// Where the file that was opened is one rank's share, says of what, and what to open for the whole.
void noteLoneShare(Checkpoint& checkpoint);

} // namespace ckptview
