#include "core/io/file_source.h"

#include "core/io/error.h"
#include "core/io/system.h"

#include <algorithm>
#include <cerrno>

namespace ckptview {
namespace {

constexpr std::uint64_t kHeadBytes = 1024;

int openForReading(const std::string& path)
{
    return openMakingRoom([&] { return os::openToRead(path); });
}

FileIdentity identityOfDescriptor(const Descriptor& file)
{
    const auto status = os::statusOfOpen(file.number());
    if (!status) {
        throwSystemError("cannot examine " + file.name());
    }
    return status->identity;
}

[[noreturn]] void throwChanged(const std::string& path, bool exists)
{
    throw FileChangedError(
        path + (exists ? " was overwritten while it was open" : " was removed while it was open"));
}

} // namespace

std::shared_ptr<const FileSource> FileSource::open(const std::string& path)
{
    const int number = openForReading(path);
    if (number < 0) {
        throwSystemError("cannot be opened");
    }
    Descriptor descriptor(number, path);
    const auto status = os::statusOfOpen(number);
    if (!status) {
        throwSystemError("cannot be examined");
    }
    if (status->type != Entry::Type::File) {
        throw Error(status->type == Entry::Type::Folder
                ? "it is a folder, not a file"
                : "it is a pipe or a device; save its contents to a file first");
    }
    return std::make_shared<FileSource>(std::move(descriptor), status->identity);
}

FileSource::FileSource(Descriptor descriptor)
    : m_path(descriptor.name())
    , m_identity(identityOfDescriptor(descriptor))
    , m_unnamed(std::make_shared<const Descriptor>(std::move(descriptor)))
{
}

FileSource::FileSource(Descriptor descriptor, const FileIdentity& identity)
    : m_path(descriptor.name())
    , m_identity(identity)
    , m_pooled(std::move(descriptor))
{
}

DescriptorPtr FileSource::descriptor() const
{
    if (!m_pooled) {
        return m_unnamed;
    }
    return m_pooled->get([this] {
        const int number = openForReading(m_path);
        if (number < 0 && errno == ENOENT) {
            throwChanged(m_path, false);
        }
        if (number < 0) {
            throwSystemError("cannot open " + m_path + " again");
        }
        Descriptor reopened(number, m_path);
        if (identityOfDescriptor(reopened) != m_identity) {
            throwChanged(m_path, true);
        }
        return reopened;
    });
}

void FileSource::verifyUnchanged() const
{
    const auto reads = m_reads.load();
    if (const auto now = identityOf(m_path); now != m_identity) {
        throwChanged(m_path, now.has_value());
    }
    // A slower thread may store a smaller count after us, which only costs another check.
    m_verifiedReads = reads;
}

void FileSource::verifyReads() const
{
    if (m_reads != m_verifiedReads) {
        verifyUnchanged();
    }
}

void FileSource::prefetch(std::span<const ByteRange> ranges) const
{
    const auto file = descriptor();
    for (const auto& range : ranges) {
        os::willRead(file->number(), range);
    }
}

void FileSource::readFromDisk(std::uint64_t offset, std::span<std::byte> out) const
{
    if (!descriptor()->readAt(offset, out)) {
        throwChanged(m_path, true);
    }
}

void FileSource::readInside(std::uint64_t offset, std::span<std::byte> out) const
{
    if (m_pooled && offset + out.size() <= kHeadBytes) {
        const std::scoped_lock lock(m_headMutex);
        if (m_head.empty()) {
            std::vector<std::byte> head(std::min(kHeadBytes, size()));
            readFromDisk(0, head);
            m_head = std::move(head);
        }
        std::ranges::copy(std::span(m_head).subspan(offset, out.size()), out.begin());
    } else {
        readFromDisk(offset, out);
    }
    ++m_reads;
}

} // namespace ckptview
