#pragma once

#include "core/io/byte_source.h"

#include <string>
#include <vector>

namespace ckptview::fuzz {

/// What either end of an ssh connection may be sent. Beside crashes, it aborts on an error that could pass
/// for a fault of a file, and on a value that does not survive being sent again.
void openStream(const SourcePtr& bytes);
std::vector<std::string> streamSeeds();

} // namespace ckptview::fuzz
