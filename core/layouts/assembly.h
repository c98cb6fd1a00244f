#pragma once

#include "core/formats/reader.h"
#include "core/layouts/folder_layout.h"

#include <string>

namespace ckptview {

/// Reads the parts that `layout` plans, and joins them into one tree. Lone weights keep their bare
/// paths; otherwise each part stands under its key. `prefix` leads from `folder` to the layout's own.
Parsed assemble(
    const FolderLayout& layout, const Listing& folder, const std::string& prefix, Checkpoint& checkpoint);

/// Adds a file of JSON or YAML as a part outside the tree, if it is there. A fault in it is an omission.
Part* addConfigPart(const Location& folder, const std::string& name, Checkpoint& checkpoint);

} // namespace ckptview
