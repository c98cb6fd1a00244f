#include "core/io/output_file.h"

#include "core/io/descriptor_pool.h"
#include "core/io/error.h"
#include "core/io/file_source.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>

namespace ckptview {
namespace {

std::string temporaryNameBeside(const std::string& path)
{
    static std::atomic<unsigned> serial;
    return joinPath(folderOf(path), fmt::format(".ckptview-{}-{}.part", ::getpid(), serial++));
}

Descriptor createUnfinished(const std::string& path, std::string& temporaryPath)
{
    if (hasScheme(path)) {
        throw Error(path + ": files are written only on this machine; give a local path");
    }
    if (identityOf(path) && !isFile(path)) {
        throw Error("cannot write " + path + ": it is a folder or a device");
    }
    // An unnamed file gets its name through /proc, so both must be there.
    int number = isFolder("/proc/self/fd")
        ? openMakingRoom([&] { return ::open(folderOf(path).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666); })
        : -1;
    if (number < 0) {
        temporaryPath = temporaryNameBeside(path);
        number = ::open(temporaryPath.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
    }
    if (number < 0) {
        throwSystemError("cannot write " + path);
    }
    return {number, path};
}

} // namespace

OutputFile::OutputFile(const std::string& path)
    : m_path(path)
    , m_descriptor(std::make_unique<Descriptor>(createUnfinished(path, m_temporaryPath)))
{
}

OutputFile::~OutputFile()
{
    if (!m_temporaryPath.empty()) {
        ::unlink(m_temporaryPath.c_str());
    }
}

void OutputFile::reserve(std::uint64_t sizeBytes)
{
    const auto size = static_cast<off_t>(sizeBytes);
    const bool full = size > 0 && ::fallocate(descriptor().number(), 0, 0, size) != 0
        && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG);
    if (full || ::ftruncate(descriptor().number(), size) != 0) {
        throwSystemError("cannot write " + descriptor().name());
    }
}

void OutputFile::append(std::string_view bytes)
{
    writeAt(m_appended, bytes);
    m_appended += bytes.size();
}

SourcePtr OutputFile::readBack() const
{
    const int copy = openMakingRoom([this] { return ::fcntl(descriptor().number(), F_DUPFD_CLOEXEC, 0); });
    if (copy < 0) {
        throwSystemError("cannot read back " + descriptor().name());
    }
    return std::make_shared<FileSource>(Descriptor(copy, descriptor().name()));
}

void OutputFile::sync() const
{
    if (m_descriptor != nullptr && ::fsync(descriptor().number()) != 0 && errno != EINVAL) {
        throwSystemError("cannot write " + descriptor().name());
    }
}

void OutputFile::setAside()
{
    if (struct stat old{}; ::stat(m_path.c_str(), &old) == 0) {
        // Only root may give a file away, but a member of its group may keep that.
        if (::fchown(descriptor().number(), old.st_uid, old.st_gid) != 0) {
            [[maybe_unused]] const int status =
                ::fchown(descriptor().number(), static_cast<uid_t>(-1), old.st_gid);
        }
        ::fchmod(descriptor().number(), old.st_mode & 0777);
    }
    sync();
    if (m_temporaryPath.empty()) {
        const auto name = temporaryNameBeside(m_path);
        const auto self = fmt::format("/proc/self/fd/{}", descriptor().number());
        if (::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
            throwSystemError("cannot write " + m_path);
        }
        m_temporaryPath = name;
    }
    m_descriptor.reset();
}

void OutputFile::commit()
{
    if (m_descriptor != nullptr) {
        setAside();
    }
    if (std::rename(m_temporaryPath.c_str(), m_path.c_str()) != 0) {
        throwSystemError("cannot write " + m_path);
    }
    m_temporaryPath.clear();
}

bool isReadOnly(const std::string& path)
{
    struct stat status{};
    return ::stat(path.c_str(), &status) == 0
        && ((status.st_mode & 0222) == 0 || ::access(path.c_str(), W_OK) != 0);
}

void rewriteFile(const std::string& path, std::string_view bytes)
{
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0 && status.st_nlink == 1
        && (::geteuid() == 0 || (status.st_uid == ::geteuid() && status.st_gid == ::getegid()))) {
        writeFile(path, bytes);
        return;
    }
    const int number = openMakingRoom([&] { return ::open(path.c_str(), O_WRONLY | O_CLOEXEC); });
    if (number < 0) {
        throwSystemError("cannot write " + path);
    }
    const Descriptor file(number, path);
    const auto size = static_cast<off_t>(bytes.size());
    if (size > 0 && ::fallocate(number, FALLOC_FL_KEEP_SIZE, 0, size) != 0
        && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
        throwSystemError("cannot write " + path);
    }
    file.writeAt(0, std::as_bytes(std::span(bytes)));
    if (::ftruncate(number, size) != 0 || (::fsync(number) != 0 && errno != EINVAL)) {
        throwSystemError("cannot write " + path);
    }
}

void writeFile(const std::string& path, std::string_view bytes)
{
    OutputFile file(path);
    file.append(bytes);
    file.commit();
}

} // namespace ckptview
