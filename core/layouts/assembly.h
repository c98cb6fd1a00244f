#pragma once

#include "core/formats/reader.h"
#include "core/layouts/folder_layout.h"

#include <string>

namespace ckptview {

/// Reads the parts that `layout` plans, and joins them into one tree. Lone weights keep their bare
/// paths; otherwise each part stands under its key. `prefix` leads from `folder` to the layout's own.
Parsed assemble(
    const FolderLayout& layout, const Listing& folder, const std::string& prefix, Checkpoint& checkpoint);

/// Reads a config into its part, which stays outside the tree. Throws FormatError.
void readConfigPart(Part& part, Checkpoint& checkpoint);

} // namespace ckptview
