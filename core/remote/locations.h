#pragma once

#include "core/io/store.h"

#include <optional>
#include <string>
#include <string_view>

namespace ckptview {

/// What a user's text names: a path on this machine, or an address such as "s3://bucket/key". Nothing is
/// contacted yet. The location's path is fit to show, and names the same thing when it is given again.
Location locationOf(std::string text);

/// That path, for text that comes straight from the user. An address's password and query, where a signature
/// may lie, stay behind in its store. Two addresses that differ only in those get two names.
std::string publicNameOf(const std::string& text);

bool isRemote(std::string_view text);

/// As identityOf(), isFolder() and isFile(), for any location.
std::optional<FileIdentity> versionAt(const std::string& text);
bool isFolderAt(const std::string& text);
bool isFileAt(const std::string& text);

} // namespace ckptview
