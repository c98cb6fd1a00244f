#pragma once

#include "core/formats/reader.h"
#include "core/io/archive_store.h"

namespace ckptview {

/// An archive of checkpoints: each member's name leads its paths. A checkpoint of several files is one
/// member, and keeps bare paths if it is the only one. `kind` is "zip" or "tar".
/// With `addsParts`, what was read becomes parts of the checkpoint, and the rest is left to the caller.
Parsed readMembers(const Input& input, std::string_view kind, const std::vector<ArchiveMember>& members,
    Checkpoint& checkpoint, bool addsParts = false);

Parsed readTar(const Input& input, Checkpoint& checkpoint);

} // namespace ckptview
