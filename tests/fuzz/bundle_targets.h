#pragma once

#include "core/io/byte_source.h"

#include <string>
#include <vector>

/// The targets for TensorFlow's and Orbax's files, which make sense only together.
namespace ckptview::fuzz {

/// Files of a folder, end to end: each is its name, a line feed, its bytes and a mark.
void openFolderOfFiles(const SourcePtr& bytes);
std::vector<std::string> tensorFlowSeeds();
std::vector<std::string> orbaxSeeds();

} // namespace ckptview::fuzz
