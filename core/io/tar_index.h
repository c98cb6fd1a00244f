#pragma once

#include "core/io/archive_store.h"

#include <optional>

namespace ckptview {

struct TarIndex {
    /// Files, and links that lead to one, without a leading "./". Each is a range of the archive.
    std::vector<ArchiveMember> members;
    /// Each with its reason: "a.pt (a link that leads out of the tar)".
    std::vector<std::string> unread;
    /// Set if the archive is cut: how much of its last member is missing.
    std::optional<std::uint64_t> missingBytes;
    /// Why the listing stopped before the end.
    std::string fault;
    /// What follows the closing blocks, unless that is padding.
    std::uint64_t trailingBytes = 0;
};

/// Whether the first header holds its checksum.
bool isTar(const ByteSource& bytes);
/// Reads the headers of a V7, ustar, PAX or GNU archive.
TarIndex listTar(const SourcePtr& archive, std::size_t mostMembers = SIZE_MAX);

} // namespace ckptview
