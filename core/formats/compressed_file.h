#pragma once

#include "core/formats/reader.h"

namespace ckptview {

/// A single file in gzip, zstd, xz, lzma, bzip2, lz4 or zlib. The reader hands on the format of its content.
bool isCompressed(const ByteSource& bytes);
Parsed readCompressed(const Input& input, Checkpoint& checkpoint);

/// False for a compressed file or a tar whose beginning shows something else, such as a log or a dataset.
bool mayHoldCheckpoint(const ByteSource& bytes);

} // namespace ckptview
