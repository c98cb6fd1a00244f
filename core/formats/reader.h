#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

/// What a reader is given.
struct Input {
    SourcePtr bytes;
    /// Where the bytes lie, for formats that refer to their neighbours; nowhere inside a stream.
    Location location;
    /// How many archives or indexes lead here.
    unsigned depth = 0;
    /// The part that the bytes are; null for something inside one.
    Part* part = nullptr;

    /// Something inside this input; throws past the limit on nesting.
    Input nested(SourcePtr inner, Location innerLocation = {}) const;
};

/// What a reader returns, having added its values, warnings and checksums to the Checkpoint.
/// Several readers may add to one Checkpoint: shards, a trainer's files, a zip's members.
struct Parsed {
    ValueId root = kNoValue;
    /// Left null by a reader, unless it is a container's and hands on the format of its content.
    const Format* format = nullptr;
};

/// Opens one of the checkpoint's parts. The errors give the cause alone.
Input openPart(Part& part, unsigned depth = 0);
/// The same, where a file that is missing or closed to us is a fault of the checkpoint: a FormatError that
/// names it.
Input openOwnPart(Part& part);
/// Opens a file that `input` names in its text, as a further part with the same role. Throws
/// FormatError if the name leaves the input's folder, or the file is missing or closed to us.
Input openNeighbour(Checkpoint& checkpoint, const Input& input, std::string_view name);

/// A hint that openNeighbour() will be called for each of these.
void expectNeighbours(const Input& input, const std::vector<std::string>& names);

/// Records that the file is shorter than its index says; 0 if it is not known by how much.
void noteTruncation(Checkpoint& checkpoint, std::uint64_t missingBytes, bool isLowerBound = false,
    const std::string& partName = {});
/// Records files that an index names, and that are not there.
void noteMissingFiles(Checkpoint& checkpoint, const std::vector<std::string>& names);
/// Records bytes that follow `what`, such as "the first pickle", and that no reader looked at.
void noteUnreadBytes(Checkpoint& checkpoint, std::uint64_t sizeBytes, std::string_view what);
void addWarning(Checkpoint& checkpoint, std::string warning);
void setMetadata(Checkpoint& checkpoint, std::string key, Datum value);

} // namespace ckptview
