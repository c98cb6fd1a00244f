#pragma once

#include "core/io/store.h"
#include "core/remote/http.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace ckptview {

/// How to reach one file.
struct HttpTarget {
    /// Fit to show.
    std::string path;
    /// Asks for a range, with whatever credentials it takes.
    std::function<HttpReply(ByteRange)> get;
    /// What to say if access is denied.
    std::string advice;
    /// From a listing of files that never change: their hash and version.
    std::string hash;
    std::optional<FileIdentity> version;
};

/// Fetches the first `headBytes`, which tells the size and version. Every later answer must be of that
/// version, or the read throws FileChangedError. `onChange` is called before that.
FilePtr openHttpFile(HttpTarget target, std::uint64_t headBytes, std::function<void()> onChange);

/// Servers tell the time in whole seconds, so the fraction stands for `tag`.
FileIdentity remoteVersion(
    std::string_view path, std::uint64_t sizeBytes, std::int64_t seconds, std::string_view tag);

} // namespace ckptview
