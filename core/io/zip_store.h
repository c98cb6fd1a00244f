#pragma once

#include "core/io/store.h"
#include "core/io/zip_index.h"

namespace ckptview {

/// A zip's entries as files and folders below ".".
Location rootOfZip(const ZipIndex& zip);

} // namespace ckptview
