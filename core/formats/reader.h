#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

/// What a reader is given.
struct Input {
    SourcePtr bytes;
    /// Where the bytes lie on disk, for formats that refer to their neighbours. Empty inside an archive.
    std::string path;
    /// How many archives or indexes lead here.
    unsigned depth = 0;

    /// Something inside this input; throws past the limit on nesting.
    Input nested(SourcePtr inner, std::string innerPath = {}) const;
};

/// What a reader returns, having added its values, warnings and checksums to the Checkpoint.
/// Several readers may add to one Checkpoint: shards, a trainer's files, a zip's members.
struct Parsed {
    ValueId root = kNoValue;
    std::string format;
};

/// Opens one more file of `checkpoint` and records it there.
SourcePtr openPart(Checkpoint& checkpoint, const std::string& path);
/// Opens a file that `input` names in its text. Throws FormatError if the name leaves the input's
/// folder or the file is missing.
SourcePtr openNeighbour(Checkpoint& checkpoint, const Input& input, std::string_view name);

/// Records that the file is shorter than its index says; 0 if it is not known by how much.
void noteTruncation(Checkpoint& checkpoint, std::uint64_t missingBytes, bool isLowerBound = false,
    const std::string& partName = {});
void addWarning(Checkpoint& checkpoint, std::string warning);
void setMetadata(Checkpoint& checkpoint, std::string key, Datum value);

} // namespace ckptview
