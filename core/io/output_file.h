#pragma once

#include "core/io/byte_source.h"
#include "core/io/descriptor.h"

#include <memory>
#include <string_view>

namespace ckptview {

/// A file that appears whole at commit(), or not at all. Until then it has no name where the file
/// system allows that, so even a kill leaves nothing behind.
class OutputFile {
public:
    explicit OutputFile(const std::string& path);
    ~OutputFile();
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;

    /// Claims the space, so that a full disk shows before the work and not after it.
    void reserve(std::uint64_t sizeBytes);
    /// Safe from several threads.
    void writeAt(std::uint64_t offset, std::span<const std::byte> bytes) const
    {
        descriptor().writeAt(offset, bytes);
    }
    void writeAt(std::uint64_t offset, std::string_view bytes) const
    {
        writeAt(offset, std::as_bytes(std::span(bytes)));
    }
    void append(std::string_view bytes);
    SourcePtr readBack() const;
    void sync() const;
    /// Syncs it, gives it a hidden name and closes it, for writers of more files than may be open.
    /// Only commit() may follow.
    void setAside();
    /// Replaces a file that is already there, keeping its permissions and, where we may, its owner.
    void commit();

private:
    const Descriptor& descriptor() const { return *m_descriptor; }

    std::string m_path;
    std::string m_temporaryPath;
    /// Whether it would be left at the temporary path.
    bool m_needsRemoving = false;
    std::unique_ptr<Descriptor> m_descriptor;
    std::uint64_t m_appended = 0;
};

/// Writes a small file whole or not at all.
void writeFile(const std::string& path, std::string_view bytes);

/// Whether a file is marked or mounted read-only. Root could write it all the same.
bool isReadOnly(const std::string& path);
/// Gives an existing file new content, keeping its owner and its hard links. Where a new file could
/// not have those, it is written in place, after the space is claimed.
void rewriteFile(const std::string& path, std::string_view bytes);

} // namespace ckptview
