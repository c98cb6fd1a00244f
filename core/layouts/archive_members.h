#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

/// If the file that was read is a tar, reads the configs in it, and gives every member its role or reason.
void describeMembers(Checkpoint& checkpoint);

} // namespace ckptview
