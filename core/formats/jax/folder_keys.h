#pragma once

#include "core/formats/jax/stored_keys.h"
#include "core/formats/reader.h"

namespace ckptview {

/// The files under the folder of `input`, found by listing, so no key leads outside it. Each that is found
/// becomes a part of the checkpoint, and is opened only when it is read: there may be one for every chunk.
StoredKeys keysBeside(const Input& input, Checkpoint& checkpoint);

} // namespace ckptview
