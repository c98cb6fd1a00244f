#include "core/io/output_file.h"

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
    if (identityOf(path) && !isFile(path)) {
        throw Error("cannot write " + path + ": it is a folder or a device");
    }
    // An unnamed file gets its name through /proc, so both must be there.
    int number =
        isFolder("/proc/self/fd") ? ::open(folderOf(path).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666) : -1;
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
    : m_descriptor(createUnfinished(path, m_temporaryPath))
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
    const bool full = size > 0 && ::fallocate(m_descriptor.number(), 0, 0, size) != 0
        && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG);
    if (full || ::ftruncate(m_descriptor.number(), size) != 0) {
        throwSystemError("cannot write " + m_descriptor.name());
    }
}

void OutputFile::append(std::string_view bytes)
{
    writeAt(m_appended, bytes);
    m_appended += bytes.size();
}

SourcePtr OutputFile::readBack() const
{
    const int copy = ::fcntl(m_descriptor.number(), F_DUPFD_CLOEXEC, 0);
    if (copy < 0) {
        throwSystemError("cannot read back " + m_descriptor.name());
    }
    return std::make_shared<FileSource>(Descriptor(copy, m_descriptor.name()));
}

void OutputFile::sync() const
{
    if (::fsync(m_descriptor.number()) != 0 && errno != EINVAL) {
        throwSystemError("cannot write " + m_descriptor.name());
    }
}

void OutputFile::commit()
{
    const auto& path = m_descriptor.name();
    if (struct stat old{}; ::stat(path.c_str(), &old) == 0) {
        ::fchmod(m_descriptor.number(), old.st_mode & 0777);
    }
    sync();
    if (m_temporaryPath.empty()) {
        const auto name = temporaryNameBeside(path);
        const auto self = fmt::format("/proc/self/fd/{}", m_descriptor.number());
        if (::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
            throwSystemError("cannot write " + path);
        }
        m_temporaryPath = name;
    }
    if (std::rename(m_temporaryPath.c_str(), path.c_str()) != 0) {
        throwSystemError("cannot write " + path);
    }
    m_temporaryPath.clear();
}

void writeFile(const std::string& path, std::string_view bytes)
{
    OutputFile file(path);
    file.append(bytes);
    file.commit();
}

} // namespace ckptview
