#pragma once

#include "core/io/host.h"
#include "core/io/store.h"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ckptview {

/// One version of a file, with the parts of it that will be wanted.
struct FileImage {
    FileIdentity version;
    /// By offset.
    std::map<std::uint64_t, std::string> pieces;
};

/// All that the host's store was asked while it opened a checkpoint, by path. Whoever asks the same in the
/// same way gets the same checkpoint, whatever its format, and with the same ids.
struct Rehearsal {
    std::map<std::string, std::optional<Entry>> entries;
    std::map<std::string, std::vector<Entry>> folders;
    std::map<std::string, FileImage> files;
    /// What it read beyond those pieces, which must then be fetched.
    std::uint64_t unsentBytes = 0;
};

constexpr std::uint64_t kLargestRemoteReadBytes = 4 << 20;

constexpr Errand<std::optional<Entry>(std::string)> kStatErrand{"stat"};
constexpr Errand<std::vector<Entry>(std::string)> kListErrand{"list"};
constexpr Errand<FileImage(std::string)> kOpenErrand{"open"};
/// Throws FileChangedError unless the bytes are of that version.
constexpr Errand<std::string(std::string, FileIdentity, ByteRange)> kReadErrand{"read"};
/// Throws FileChangedError for the first that is no longer that version.
constexpr Errand<bool(std::map<std::string, FileIdentity>)> kVerifyErrand{"verify", true};
constexpr Errand<Rehearsal(std::string)> kRehearseErrand{"rehearse"};

constexpr Entry::Type lastOf(Entry::Type /*any*/)
{
    return Entry::Type::BrokenLink;
}

CKPTVIEW_WIRE(ByteRange, offset, sizeBytes)

CKPTVIEW_WIRE(Entry, name, type, isLink, version)
CKPTVIEW_WIRE(FileImage, version, pieces)
CKPTVIEW_WIRE(Rehearsal, entries, folders, files, unsentBytes)

/// A name with a slash, joined to its folder, could be any path.
inline bool isSound(const Entry& entry, const WireReader& /*in*/)
{
    return entry.name.find('/') == std::string::npos && entry.version.sizeBytes <= INT64_MAX;
}

inline bool isSound(const FileImage& image, const WireReader& /*in*/)
{
    std::uint64_t end = 0;
    for (const auto& [offset, bytes] : image.pieces) {
        if (offset < end || offset > INT64_MAX) {
            return false;
        }
        end = offset + bytes.size();
    }
    return end <= image.version.sizeBytes && image.version.sizeBytes <= INT64_MAX;
}

} // namespace ckptview
