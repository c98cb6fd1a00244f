#include "core/io/file_system.h"

#include "core/io/descriptor.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

namespace ckptview {
namespace {

namespace fs = std::filesystem;

std::string_view withoutTrailingSlashes(std::string_view path)
{
    while (path.size() > 1 && path.back() == '/') {
        path.remove_suffix(1);
    }
    return path;
}

} // namespace

FileIdentity identityFrom(const struct stat& status)
{
    return {status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
        status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

std::optional<FileIdentity> identityOf(const std::string& path)
{
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0 ? std::optional(identityFrom(status)) : std::nullopt;
}

FileIdentity identityOfOpen(int descriptor)
{
    struct stat status{};
    if (::fstat(descriptor, &status) != 0) {
        throwSystemError("cannot examine the file");
    }
    return identityFrom(status);
}

bool isFolder(const std::string& path)
{
    std::error_code ignored;
    return fs::is_directory(path, ignored);
}

bool isFile(const std::string& path)
{
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

bool isSameFile(const std::string& a, const std::string& b)
{
    std::error_code ignored;
    return fs::equivalent(a, b, ignored);
}

bool isSymbolicLink(const std::string& path)
{
    std::error_code ignored;
    return fs::is_symlink(path, ignored);
}

std::vector<std::string> listFolder(const std::string& folder)
{
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
        names.push_back(entry->path().filename().string());
    }
    if (error) {
        throwSystemError("cannot list " + folder, error.value());
    }
    std::ranges::sort(names, naturalLess);
    return names;
}

void makeFolders(const std::string& folder)
{
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) {
        throw Error("cannot make the folder " + folder + ": " + error.message());
    }
}

void removeFile(const std::string& path)
{
    std::error_code ignored;
    fs::remove(path, ignored);
}

bool hasScheme(std::string_view path)
{
    const auto end = path.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
    return end != 0 && end != std::string_view::npos && path.substr(end).starts_with("://");
}

std::string joinPath(std::string_view folder, std::string_view name)
{
    return (fs::path(folder) / name).string();
}

std::string fileNameOf(std::string_view path)
{
    return fs::path(withoutTrailingSlashes(path)).filename().string();
}

std::string folderOf(std::string_view path)
{
    if (hasScheme(path) && std::ranges::count(withoutTrailingSlashes(path), '/') <= 2) {
        return std::string(path);
    }
    const auto folder = fs::path(withoutTrailingSlashes(path)).parent_path();
    return folder.empty() ? "." : folder.string();
}

std::string absolutePath(const std::string& path)
{
    if (hasScheme(path)) {
        return std::string(withoutTrailingSlashes(path));
    }
    std::error_code error;
    const auto absolute = fs::absolute(path, error);
    if (error) {
        return path;
    }
    // Folding ".." by text alone would be wrong behind a symbolic link.
    const auto plain = absolute.lexically_normal();
    return std::string(withoutTrailingSlashes(
        (contains(path, "..") && !fs::equivalent(plain, absolute, error) ? absolute : plain).string()));
}

std::string pathInside(const std::string& folder, std::string_view name)
{
    std::string slashed(name);
    std::ranges::replace(slashed, '\\', '/');
    const auto parts = split(slashed, '/');
    if (slashed.empty() || slashed.front() == '/' || contains(slashed, std::string_view("\0", 1))
        || std::ranges::find(parts, "..") != parts.end()) {
        throw FormatError(
            "\"" + std::string(name) + "\" leads out of the checkpoint's folder, so it is not followed");
    }
    return joinPath(folder, name);
}

bool matchesGlob(const std::string& glob, const std::string& path)
{
    return fnmatch(glob.c_str(), path.c_str(), 0) == 0;
}

std::string cacheFolder()
{
    if (const char* chosen = std::getenv("XDG_CACHE_HOME"); chosen != nullptr && *chosen == '/') {
        return joinPath(chosen, "ckptview");
    }
    const char* home = std::getenv("HOME");
    return home != nullptr && *home != 0 ? joinPath(home, ".cache/ckptview") : "";
}

} // namespace ckptview
