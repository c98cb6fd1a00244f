#include "core/io/file_system.h"

#include "core/io/descriptor.h"
#include "core/io/error.h"
#include "core/io/system.h"
#include "core/io/text.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

namespace ckptview {
namespace {

constexpr std::string_view kSeparators = os::kIsWindows ? "/\\" : "/";

bool isSeparatorAt(std::string_view path, std::size_t at)
{
    return at < path.size() && kSeparators.find(path[at]) != std::string_view::npos;
}

/// The start that cannot be taken apart: "/" or, on Windows, also "C:", "C:/" and "//server/share".
std::size_t rootLength(std::string_view path)
{
    if (os::kIsWindows && isSeparatorAt(path, 0) && isSeparatorAt(path, 1)) {
        const auto server = std::min(path.find_first_of(kSeparators, 2), path.size());
        return std::min(path.find_first_of(kSeparators, server + 1), path.size());
    }
    const std::size_t drive = startsWithDrive(path) ? 2 : 0;
    return drive + (isSeparatorAt(path, drive) ? 1 : 0);
}

std::string_view withoutTrailingSlashes(std::string_view path)
{
    return path.substr(0, std::max(path.find_last_not_of(kSeparators) + 1, rootLength(path)));
}

std::size_t startOfName(std::string_view path)
{
    return std::max(path.find_last_of(kSeparators) + 1, rootLength(path));
}

bool hasType(const std::optional<os::Status>& status, Entry::Type type)
{
    return status && status->type == type;
}

/// Returns errno.
int makeFolderAndParents(const std::string& folder)
{
    if (isFolder(folder)) {
        return 0;
    }
    const auto parent = folderOf(folder);
    if (const int code = parent != folder ? makeFolderAndParents(parent) : 0; code != 0) {
        return code;
    }
    const int code = os::makeFolder(folder) ? 0 : errno;
    return code != EEXIST ? code : isFolder(folder) ? 0 : ENOTDIR;
}

} // namespace

std::optional<FileIdentity> identityOf(const std::string& path)
{
    const auto status = os::statusOf(path);
    return status ? std::optional(status->identity) : std::nullopt;
}

bool isFolder(const std::string& path)
{
    return hasType(os::statusOf(path), Entry::Type::Folder);
}

bool isFile(const std::string& path)
{
    return hasType(os::statusOf(path), Entry::Type::File);
}

bool isSameFile(const std::string& a, const std::string& b)
{
    const auto first = identityOf(a);
    const auto second = identityOf(b);
    return first && second && first->device == second->device && first->inode == second->inode;
}

bool isSymbolicLink(const std::string& path)
{
    return hasType(os::statusOfLink(path), Entry::Type::BrokenLink);
}

std::vector<std::string> listFolder(const std::string& folder)
{
    auto names = os::namesIn(folder);
    if (!names) {
        throwSystemError("cannot list " + folder);
    }
    std::ranges::sort(*names, naturalLess);
    return std::move(*names);
}

void makeFolders(const std::string& folder)
{
    if (const int code = makeFolderAndParents(folder); code != 0) {
        throw Error("cannot make the folder " + folder + ": " + os::errorText(code));
    }
}

void removeFile(const std::string& path)
{
    os::remove(path);
}

bool startsWithDrive(std::string_view path)
{
    return os::kIsWindows && path.size() >= 2 && path[1] == ':' && (path[0] | 0x20) >= 'a'
        && (path[0] | 0x20) <= 'z';
}

std::string localPath(std::string path)
{
    if (os::kIsWindows) {
        std::ranges::replace(path, '\\', '/');
    }
    return path;
}

bool hasScheme(std::string_view path)
{
    const auto end = path.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
    return end != 0 && end != std::string_view::npos && !startsWithDrive(path)
        && path.substr(end).starts_with("://");
}

std::string joinPath(std::string_view folder, std::string_view name)
{
    if (folder.empty() || (rootLength(name) > 0 && !(hasScheme(folder) && startsWithDrive(name)))) {
        return std::string(name);
    }
    return std::string(folder).append(isSeparatorAt(folder, folder.size() - 1) ? "" : "/").append(name);
}

std::string fileNameOf(std::string_view path)
{
    path = withoutTrailingSlashes(path);
    return std::string(path.substr(startOfName(path)));
}

std::string folderOf(std::string_view path)
{
    if (hasScheme(path) && std::ranges::count(withoutTrailingSlashes(path), '/') <= 2) {
        return std::string(path);
    }
    path = withoutTrailingSlashes(path);
    const auto folder = withoutTrailingSlashes(path.substr(0, startOfName(path)));
    return std::string(folder.empty() ? "." : folder);
}

std::string absolutePath(const std::string& path)
{
    if (hasScheme(path)) {
        return std::string(withoutTrailingSlashes(path));
    }
    const auto absolute = os::absolute(path);
    return absolute ? std::string(withoutTrailingSlashes(*absolute)) : path;
}

std::string pathInside(const std::string& folder, std::string_view name)
{
    std::string slashed(name);
    std::ranges::replace(slashed, '\\', '/');
    const auto parts = split(slashed, '/');
    if (slashed.empty() || rootLength(slashed) > 0 || contains(slashed, std::string_view("\0", 1))
        || std::ranges::find(parts, "..") != parts.end()) {
        throw FormatError(
            "\"" + std::string(name) + "\" leads out of the checkpoint's folder, so it is not followed");
    }
    return joinPath(folder, name);
}

bool matchesGlob(const std::string& glob, const std::string& path)
{
    return os::matchesGlob(glob, path);
}

std::string cacheFolder()
{
    if (const char* chosen = std::getenv("XDG_CACHE_HOME"); chosen != nullptr && rootLength(chosen) > 0) {
        return joinPath(chosen, "ckptview");
    }
    const auto home = os::cacheHome();
    return home.empty() ? "" : joinPath(home, "ckptview");
}

} // namespace ckptview
