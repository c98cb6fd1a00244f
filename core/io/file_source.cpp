#include "core/io/file_source.h"

#include "core/io/error.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <cerrno>

namespace ckptview {
namespace {

int openForReading(const std::string& path)
{
    // Without O_NONBLOCK, a named pipe would hang us here.
    constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
    const int number = ::open(path.c_str(), kFlags);
    if (number >= 0 || errno != EMFILE) {
        return number;
    }
    // A job of a thousand ranks saves more files than the default allowance.
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
    return ::open(path.c_str(), kFlags);
}

} // namespace

std::shared_ptr<const FileSource> FileSource::open(const std::string& path)
{
    const int number = openForReading(path);
    if (number < 0) {
        throwSystemError("cannot be opened");
    }
    Descriptor descriptor(number, path);
    if (!isFile(path)) {
        throw Error(isFolder(path) ? "it is a folder, not a file"
                                   : "it is a pipe or a device; save its contents to a file first");
    }
    return std::make_shared<FileSource>(std::move(descriptor));
}

FileSource::FileSource(Descriptor descriptor)
    : m_descriptor(std::move(descriptor))
    , m_identity(identityOfOpen(m_descriptor.number()))
{
}

void FileSource::verifyUnchanged() const
{
    const auto now = identityOf(path());
    if (now != m_identity) {
        throw FileChangedError(
            path() + (now ? " was overwritten while it was open" : " was removed while it was open"));
    }
}

void FileSource::readInside(std::uint64_t offset, std::span<std::byte> out) const
{
    if (!m_descriptor.readAt(offset, out)) {
        throw FileChangedError(path() + " was overwritten while it was open");
    }
}

} // namespace ckptview
