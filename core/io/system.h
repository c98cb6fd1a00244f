#pragma once

#include "core/io/store.h"

/// The calls that differ between operating systems, in system_posix.cpp and system_windows.cpp.
/// Paths are UTF-8. A failure is -1, false or nothing, with its reason in errno.
namespace ckptview::os {

#ifdef _WIN32
constexpr bool kIsWindows = true;
#else
constexpr bool kIsWindows = false;
#endif

struct Status {
    /// BrokenLink stands for any link that was not followed.
    Entry::Type type;
    FileIdentity identity;
};

std::string errorText(int code);

std::optional<Status> statusOf(const std::string& path);
std::optional<Status> statusOfLink(const std::string& path);
std::optional<Status> statusOfOpen(int file);
bool isReadOnly(const std::string& path);
/// Whether a new file in its place would have the same owner, and break no hard link.
bool canBeReplaced(const std::string& path);

std::optional<std::vector<std::string>> namesIn(const std::string& folder);
bool makeFolder(const std::string& path);
bool rename(const std::string& from, const std::string& to);
void remove(const std::string& path);

std::optional<std::string> absolute(const std::string& path);
bool matchesGlob(const std::string& glob, const std::string& path);
std::string scratchFolder();
/// Where programs keep this user's caches, or "".
std::string cacheHome();
unsigned processId();

/// How many files the process may have open.
std::size_t descriptorLimit();
int openToRead(const std::string& path);
int openToWrite(const std::string& path);
int create(const std::string& path);
/// A file that vanishes when it is closed, even by a kill, unless keep() puts it at `path`.
int createVanishing(const std::string& path);
bool keep(int file, const std::string& path);
/// A private file that vanishes when it is closed.
int createScratch(const std::string& folder);
int duplicate(int file);
void close(int file);

/// These return the count of bytes, and are safe from several threads.
std::int64_t readSome(int file, std::uint64_t offset, std::span<std::byte> out);
std::int64_t writeSome(int file, std::uint64_t offset, std::span<const std::byte> bytes);
void willRead(int file, ByteRange range);
/// Fails only where the space is known to be lacking. NFS claims it only for a file that may grow to that
/// size.
bool claimSpace(int file, std::uint64_t sizeBytes, bool mayGrow);
bool resize(int file, std::uint64_t sizeBytes);
bool flush(int file);
/// Gives `file` the permissions of the one at `path` and, where we may, its owner.
void copyOwnership(const std::string& path, int file);

} // namespace ckptview::os

namespace ckptview {

/// Whether it starts like "C:", on Windows.
bool startsWithDrive(std::string_view path);
/// A path as the user gave it, with the slashes that the rest of the program expects.
std::string localPath(std::string path);

} // namespace ckptview
