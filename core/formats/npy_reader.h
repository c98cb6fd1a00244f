#pragma once

#include "core/formats/reader.h"
#include "core/io/zip_index.h"

namespace ckptview {

bool isNpy(const ByteSource& bytes);
Parsed readNpy(const Input& input, Checkpoint& checkpoint);

/// A zip of nothing but .npy files.
bool isNpz(const ZipIndex& zip);
Parsed readNpz(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint);

} // namespace ckptview
