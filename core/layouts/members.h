#pragma once

#include "core/layouts/listing.h"

#include <string>
#include <vector>

namespace ckptview {

/// The names of the checkpoints in a folder, files and sub-folders alike, in natural order. What is
/// named like the others is kept even if it is empty or damaged.
std::vector<std::string> checkpointsIn(const Listing& folder);

} // namespace ckptview
