#pragma once

#include "core/io/byte_source.h"
#include "core/io/descriptor.h"
#include "core/io/file_system.h"

namespace ckptview {

/// A file read with pread. Mapping it would be faster, but kills the process when a trainer
/// overwrites the file.
class FileSource final : public ByteSource {
public:
    /// The errors give the cause alone; the caller names the file.
    static std::shared_ptr<const FileSource> open(const std::string& path);
    explicit FileSource(Descriptor descriptor);

    std::uint64_t size() const override { return m_identity.sizeBytes; }
    const std::string& path() const { return m_descriptor.name(); }
    const FileIdentity& identity() const { return m_identity; }
    /// Throws FileChangedError if the path no longer leads to the version that was opened.
    void verifyUnchanged() const;

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override;

    Descriptor m_descriptor;
    FileIdentity m_identity;
};

} // namespace ckptview
