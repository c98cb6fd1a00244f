#pragma once

#include "core/io/byte_source.h"

#include <string>
#include <vector>

namespace ckptview::fuzz {

/// A server's listings. Beside crashes, it aborts on a name that would leave the folder, and on an error that
/// could pass for a fault of a file.
void openListing(const SourcePtr& bytes);
std::vector<std::string> listingSeeds();

} // namespace ckptview::fuzz
