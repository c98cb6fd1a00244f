#include "core/io/descriptor.h"

#include "core/io/descriptor_pool.h"
#include "core/io/error.h"
#include "core/io/system.h"

#include <cerrno>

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
    throw Error(kind, {}, what + ": " + os::errorText(code));
}

Descriptor::~Descriptor()
{
    if (m_number >= 0) {
        os::close(m_number);
    }
}

Descriptor Descriptor::scratch()
{
    const auto folder = os::scratchFolder();
    const int number = openMakingRoom([&] { return os::createScratch(folder); });
    if (number < 0) {
        throwSystemError("cannot make a temporary file in " + folder);
    }
    return {number, "a temporary file in " + folder + " (TMPDIR chooses another folder)"};
}

bool Descriptor::readAt(std::uint64_t offset, std::span<std::byte> out) const
{
    while (!out.empty()) {
        const auto got = os::readSome(m_number, offset, out);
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
        const auto put = os::writeSome(m_number, offset, bytes);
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
