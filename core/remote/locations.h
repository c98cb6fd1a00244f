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
std::string withoutSecrets(const std::string& text);
/// The same for what the user names as an input, which may also be "host:path".
std::string publicNameOf(const std::string& text);

bool isRemote(std::string_view text);

/// The host on which it lies, or on which they all lie; else null.
const Host* hostAt(std::string_view text);
const Host* hostAt(const std::vector<std::string>& texts);

/// For the program on a host, before it starts threads: every text now names a path of this store.
void confineTo(StorePtr store);

/// As identityOf(), isFolder() and isFile(), for any location.
std::optional<FileIdentity> versionAt(const std::string& text);
bool isFolderAt(const std::string& text);
bool isFileAt(const std::string& text);

} // namespace ckptview
