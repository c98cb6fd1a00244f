#pragma once

#include "core/layouts/listing.h"
#include "core/model/checkpoint.h"

namespace ckptview {

/// Makes a part of every file under `folder` that is none yet: a log, or ignored for a reason. Where
/// such a file may hold weights, that is an omission too.
void addLeftovers(const Listing& folder, Checkpoint& checkpoint);

} // namespace ckptview
