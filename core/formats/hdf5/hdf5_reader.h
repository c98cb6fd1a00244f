#pragma once

#include "core/formats/reader.h"
#include "core/io/zip_index.h"

namespace ckptview {

bool isHdf5(const ByteSource& bytes);
/// Hands on the format "keras" if Keras wrote it.
Parsed readHdf5(const Input& input, Checkpoint& checkpoint);

/// A .keras file.
bool isKerasArchive(const ZipIndex& zip);
Parsed readKerasArchive(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint);

/// A .weights.json, which names the shards of a model's weights.
bool isKerasShardIndex(const ByteSource& bytes);
Parsed readKerasShardIndex(const Input& input, Checkpoint& checkpoint);

} // namespace ckptview
