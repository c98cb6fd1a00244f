#include "core/io/descriptor.h"

#include "core/io/descriptor_pool.h"
#include "core/io/error.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace ckptview {

void throwSystemError(const std::string& what)
{
    throwSystemError(what, errno);
}

void throwSystemError(const std::string& what, int code)
{
    auto kind = ErrorKind::Other;
    if (code == ENOENT || code == ENOTDIR) {
        kind = ErrorKind::Missing;
    } else if (code == EACCES || code == EPERM) {
        kind = ErrorKind::Denied;
    } else if (code == EMFILE || code == ENFILE || code == ENOMEM) {
        kind = ErrorKind::Shortage;
    }
    throw Error(kind, {}, what + ": " + std::generic_category().message(code));
}

Descriptor::~Descriptor()
{
    if (m_number >= 0) {
        ::close(m_number);
    }
}

Descriptor Descriptor::scratch()
{
    // /tmp is often held in memory, and an inflated checkpoint can be larger than that.
    const char* chosen = std::getenv("TMPDIR");
    const std::string folder = chosen != nullptr && *chosen != 0 ? chosen
        : ::access("/var/tmp", W_OK) == 0                        ? "/var/tmp"
                                                                 : "/tmp";
    std::string path;
    const int number = openMakingRoom([&] {
        path = folder + "/ckptview-XXXXXX";
        return ::mkostemp(path.data(), O_CLOEXEC);
    });
    if (number < 0) {
        throwSystemError("cannot make a temporary file in " + folder);
    }
    ::unlink(path.c_str());
    return {number, "a temporary file in " + folder + " (TMPDIR chooses another folder)"};
}

bool Descriptor::readAt(std::uint64_t offset, std::span<std::byte> out) const
{
    while (!out.empty()) {
        const auto got = ::pread(m_number, out.data(), out.size(), static_cast<off_t>(offset));
        if (got == 0) {
            return false;
        }
        if (got < 0 && errno != EINTR) {
            throwSystemError("cannot read " + m_name);
        }
        if (got > 0) {
            out = out.subspan(static_cast<std::size_t>(got));
            offset += static_cast<std::uint64_t>(got);
        }
    }
    return true;
}

void Descriptor::writeAt(std::uint64_t offset, std::span<const std::byte> bytes) const
{
    while (!bytes.empty()) {
        const auto put = ::pwrite(m_number, bytes.data(), bytes.size(), static_cast<off_t>(offset));
        if (put < 0 && errno != EINTR) {
            throwSystemError("cannot write " + m_name);
        }
        if (put > 0) {
            bytes = bytes.subspan(static_cast<std::size_t>(put));
            offset += static_cast<std::uint64_t>(put);
        }
    }
}

} // namespace ckptview
