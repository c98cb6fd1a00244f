#pragma once

#include "core/formats/reader.h"

#include <memory>
#include <mutex>
#include <string>

namespace ckptview {

/// One rank's file of a distributed checkpoint, shared by its chunks.
struct RankFile {
    std::string name;
    SourcePtr bytes;
    unsigned depth = 0;
    /// Guards what its chunks have learnt of themselves.
    mutable std::mutex mutex;
};

/// Reads the torch.save zip in one range of such a file, and records its checksums.
ValueId readChunkRange(const Input& range, const std::string& fileName, Checkpoint& checkpoint);

/// A chunk as the index describes it. Its own zip and pickle are read with its first value, which
/// throws FormatError if they disagree. `dtype` has elements of whole bytes.
Array lazyChunk(std::shared_ptr<const RankFile> file, ByteRange range, DType dtype, Shape shape);

} // namespace ckptview
