#pragma once

#include "core/io/descriptor_pool.h"
#include "core/io/store.h"

#include <atomic>
#include <mutex>

namespace ckptview {

/// A local file, read with pread. Mapping it would be faster, but kills the process when a trainer
/// overwrites the file.
class FileSource final : public StoredFile {
public:
    /// The errors give the cause alone; the caller names the file.
    static std::shared_ptr<const FileSource> open(const std::string& path);
    /// A file that no path leads to, which therefore stays open.
    explicit FileSource(Descriptor descriptor);
    FileSource(Descriptor descriptor, const FileIdentity& identity);

    std::uint64_t size() const override { return m_identity.sizeBytes; }
    const std::string& path() const override { return m_path; }
    const FileIdentity& identity() const override { return m_identity; }
    void verifyUnchanged() const override;
    void verifyReads() const override;
    void prefetch(std::span<const ByteRange> ranges) const override;

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override;
    void readFromDisk(std::uint64_t offset, std::span<std::byte> out) const;
    DescriptorPtr descriptor() const;

    std::string m_path;
    FileIdentity m_identity;
    DescriptorPtr m_unnamed;
    std::optional<PooledDescriptor> m_pooled;
    /// Every format looks at the first bytes, and one read serves them all.
    mutable std::mutex m_headMutex;
    mutable std::vector<std::byte> m_head;
    mutable std::atomic<std::uint64_t> m_reads = 0;
    mutable std::atomic<std::uint64_t> m_verifiedReads = 0;
};

} // namespace ckptview
