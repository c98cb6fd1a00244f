#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// Tells one version of a file from another.
struct FileIdentity {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::uint64_t sizeBytes = 0;
    std::int64_t modifiedNanoseconds = 0;
    bool operator==(const FileIdentity&) const = default;
};

/// These follow symbolic links.
std::optional<FileIdentity> identityOf(const std::string& path);
bool isFolder(const std::string& path);
bool isFile(const std::string& path);
bool isSameFile(const std::string& a, const std::string& b);
bool isSymbolicLink(const std::string& path);

/// The names in a folder, in natural order.
std::vector<std::string> listFolder(const std::string& folder);
void makeFolders(const std::string& folder);
void removeFile(const std::string& path);

/// Whether it starts like "s3://". The functions below keep such a start, and the host after it, as they are.
bool hasScheme(std::string_view path);
std::string joinPath(std::string_view folder, std::string_view name);
std::string fileNameOf(std::string_view path);
/// "." for a bare name.
std::string folderOf(std::string_view path);
std::string absolutePath(const std::string& path);
/// Joins a name that came from a file's text; throws FormatError if it would leave `folder`.
std::string pathInside(const std::string& folder, std::string_view name);
/// By the shell's wildcards, except that `*` matches a slash too.
bool matchesGlob(const std::string& glob, const std::string& path);

/// Where this user's ckptview caches go, or "" if there is no such place.
std::string cacheFolder();

} // namespace ckptview
