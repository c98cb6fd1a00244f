#pragma once

#include "core/formats/jax/stored_keys.h"

#include <string>
#include <vector>

namespace ckptview {

/// TensorStore's key-value store: a B+ tree whose values lie in its leaves or in data files.
struct Ocdbt {
    StoredKeys keys;
    /// Data files that the tree names, and that are not there.
    std::vector<std::string> missingFiles;
    /// Why a part of the tree is left out; "" if none is.
    std::string fault;
};

/// Reads the newest tree of each of the stores in `folders`, which are "" or end in a slash, as one. Throws
/// FormatError if a manifest cannot be read.
Ocdbt readOcdbt(const StoredKeys& files, const std::vector<std::string>& folders);

} // namespace ckptview
