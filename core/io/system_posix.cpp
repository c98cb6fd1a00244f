#include "core/io/system.h"
#include "core/io/text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace ckptview::os {
namespace {

/// macOS refuses more than an int holds.
constexpr std::size_t kLargestTransferBytes = 1 << 30;

Status statusFrom(const struct stat& status)
{
#ifdef __APPLE__
    const auto modified = status.st_mtimespec;
#else
    const auto modified = status.st_mtim;
#endif
    return {S_ISREG(status.st_mode)   ? Entry::Type::File
            : S_ISDIR(status.st_mode) ? Entry::Type::Folder
            : S_ISLNK(status.st_mode) ? Entry::Type::BrokenLink
                                      : Entry::Type::Device,
        {static_cast<std::uint64_t>(status.st_dev), status.st_ino, static_cast<std::uint64_t>(status.st_size),
            modified.tv_sec * 1'000'000'000 + modified.tv_nsec}};
}

} // namespace

std::string errorText(int code)
{
    return std::generic_category().message(code);
}

std::optional<Status> statusOf(const std::string& path)
{
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? std::optional(statusFrom(status)) : std::nullopt;
}

std::optional<Status> statusOfLink(const std::string& path)
{
    struct stat status{};
    return ::lstat(path.c_str(), &status) == 0 ? std::optional(statusFrom(status)) : std::nullopt;
}

std::optional<Status> statusOfOpen(int file)
{
    struct stat status{};
    return ::fstat(file, &status) == 0 ? std::optional(statusFrom(status)) : std::nullopt;
}

bool isReadOnly(const std::string& path)
{
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0
        && ((status.st_mode & 0222) == 0 || ::access(path.c_str(), W_OK) != 0);
}

bool canBeReplaced(const std::string& path)
{
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 && status.st_nlink == 1
        && (::geteuid() == 0 || (status.st_uid == ::geteuid() && status.st_gid == ::getegid()));
}

std::optional<std::vector<std::string>> namesIn(const std::string& folder)
{
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
        entry.increment(error)) {
        names.push_back(entry->path().filename().string());
    }
    errno = error.value();
    return error ? std::nullopt : std::optional(std::move(names));
}

bool makeFolder(const std::string& path)
{
    return ::mkdir(path.c_str(), 0777) == 0;
}

bool rename(const std::string& from, const std::string& to)
{
    return std::rename(from.c_str(), to.c_str()) == 0;
}

void remove(const std::string& path)
{
    std::remove(path.c_str());
}

std::optional<std::string> absolute(const std::string& path)
{
    std::error_code error;
    const auto whole = std::filesystem::absolute(path, error);
    if (error) {
        return std::nullopt;
    }
    // Folding ".." by text alone would be wrong behind a symbolic link.
    const auto plain = whole.lexically_normal();
    return (contains(path, "..") && !std::filesystem::equivalent(plain, whole, error) ? whole : plain)
        .string();
}

bool matchesGlob(const std::string& glob, const std::string& path)
{
    return ::fnmatch(glob.c_str(), path.c_str(), 0) == 0;
}

std::string scratchFolder()
{
    // /tmp is often held in memory, and an inflated checkpoint can be larger than that.
    const char* chosen = std::getenv("TMPDIR");
    return chosen != nullptr && *chosen != 0 ? chosen : ::access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

std::string cacheHome()
{
#ifdef __APPLE__
    const char* const usual = "Library/Caches";
#else
    const char* const usual = ".cache";
#endif
    const char* home = std::getenv("HOME");
    return home != nullptr && *home != 0 ? joinPath(home, usual) : "";
}

unsigned processId()
{
    return static_cast<unsigned>(::getpid());
}

std::size_t descriptorLimit()
{
    rlimit limit{};
    return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 ? std::min<rlim_t>(limit.rlim_cur, 1 << 20) : 256;
}

int openToRead(const std::string& path)
{
    // Without O_NONBLOCK, a named pipe would hang us here.
    return ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int openToWrite(const std::string& path)
{
    return ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
}

int create(const std::string& path)
{
    return ::open(path.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
}

int createVanishing([[maybe_unused]] const std::string& path)
{
#ifdef O_TMPFILE
    // An unnamed file gets its name through /proc, so both must be there.
    if (isFolder("/proc/self/fd")) {
        return ::open(folderOf(path).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    }
#endif
    errno = ENOTSUP;
    return -1;
}

bool keep(int file, const std::string& path)
{
    const auto self = "/proc/self/fd/" + std::to_string(file);
    return ::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

int createScratch(const std::string& folder)
{
    auto path = folder + "/ckptview-XXXXXX";
    const int file = ::mkostemp(path.data(), O_CLOEXEC);
    if (file >= 0) {
        ::unlink(path.c_str());
    }
    return file;
}

int duplicate(int file)
{
    return ::fcntl(file, F_DUPFD_CLOEXEC, 0);
}

void close(int file)
{
    ::close(file);
}

std::int64_t readSome(int file, std::uint64_t offset, std::span<std::byte> out)
{
    return ::pread(file, out.data(), std::min(out.size(), kLargestTransferBytes), static_cast<off_t>(offset));
}

std::int64_t writeSome(int file, std::uint64_t offset, std::span<const std::byte> bytes)
{
    return ::pwrite(
        file, bytes.data(), std::min(bytes.size(), kLargestTransferBytes), static_cast<off_t>(offset));
}

void willRead(int file, ByteRange range)
{
#ifdef __APPLE__
    radvisory advice{static_cast<off_t>(range.offset),
        static_cast<int>(std::min<std::uint64_t>(range.sizeBytes, kLargestTransferBytes))};
    ::fcntl(file, F_RDADVISE, &advice);
#else
    ::posix_fadvise(
        file, static_cast<off_t>(range.offset), static_cast<off_t>(range.sizeBytes), POSIX_FADV_WILLNEED);
#endif
}

bool claimSpace(int file, std::uint64_t sizeBytes, [[maybe_unused]] bool mayGrow)
{
    const auto size = static_cast<off_t>(sizeBytes);
#ifdef __APPLE__
    fstore_t request{F_ALLOCATEALL, F_PEOFPOSMODE, 0, size, 0};
    const bool isClaimed = size == 0 || ::fcntl(file, F_PREALLOCATE, &request) != -1;
#else
    const bool isClaimed = size == 0 || ::fallocate(file, mayGrow ? 0 : FALLOC_FL_KEEP_SIZE, 0, size) == 0;
#endif
    return isClaimed || (errno != ENOSPC && errno != EDQUOT && errno != EFBIG);
}

bool resize(int file, std::uint64_t sizeBytes)
{
    return ::ftruncate(file, static_cast<off_t>(sizeBytes)) == 0;
}

bool flush(int file)
{
    return ::fsync(file) == 0 || errno == EINVAL;
}

void copyOwnership(const std::string& path, int file)
{
    if (struct stat old{}; ::stat(path.c_str(), &old) == 0) {
        // Only root may give a file away, but a member of its group may keep that.
        if (::fchown(file, old.st_uid, old.st_gid) != 0) {
            [[maybe_unused]] const int status = ::fchown(file, static_cast<uid_t>(-1), old.st_gid);
        }
        ::fchmod(file, old.st_mode & 0777);
    }
}

} // namespace ckptview::os
