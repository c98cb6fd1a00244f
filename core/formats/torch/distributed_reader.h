#pragma once

#include "core/formats/reader.h"

namespace ckptview {

/// The .metadata file of a torch.distributed checkpoint.
bool isTorchDistributed(const ByteSource& bytes);
/// Rebuilds the saved tree, with the shards in the files beside `input` joined to whole tensors.
Parsed readTorchDistributed(const Input& input, Checkpoint& checkpoint);

/// One rank's .distcp file starts like a torch.save file, but is many of them end to end. It stands
/// for the checkpoint that it belongs to.
Parsed readTorchDistributedRank(const Input& input, Checkpoint& checkpoint);

} // namespace ckptview
