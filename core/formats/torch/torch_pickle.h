#pragma once

#include "core/formats/reader.h"
#include "core/io/byte_cursor.h"

#include <functional>

namespace ckptview {

/// The bytes that a pickle's persistent id refers to.
struct Storage {
    /// May hold less than the pickle expects, or nothing.
    SourcePtr bytes;
    /// Why a tensor that does not fit in `bytes` is absent.
    Absence ifShort = Absence::Unreadable;
    /// If not empty, the reason why there is no such storage at all.
    std::string missingReason;
};

struct StorageRequest {
    std::string key;
    std::uint64_t elementBytes = 1;
    std::uint64_t sizeBytes = 0;
};

using StorageLookup = std::function<Storage(const StorageRequest&)>;

/// Reads a pickle from `input` at `cursor`, and makes tensors of torch's rebuild calls.
ValueId unpickleTorch(const Input& input, ByteCursor& cursor, Checkpoint& checkpoint,
    const StorageLookup& lookup, bool bigEndian = false);

/// The storages that the pickle at `cursor` refers to, for containers that need their sizes to find them.
std::vector<StorageRequest> storagesOfPickle(const Input& input, ByteCursor& cursor);

/// From a global such as "torch.float16"; Unknown for any other.
DType dtypeOfGlobal(Value global);

/// The storage class that torch saves a dtype in, such as "FloatStorage"; "" if it is untyped.
std::string_view storageClassOf(DType dtype);

/// A pickle outside any container: NumPy arrays, or tensors that carry their own storage.
bool isPlainPickle(const ByteSource& bytes);
Parsed readPlainPickle(const Input& input, Checkpoint& checkpoint);

} // namespace ckptview
