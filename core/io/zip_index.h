#pragma once

#include "core/io/byte_source.h"

#include <functional>
#include <optional>
#include <string_view>

namespace ckptview {

struct ZipEntry {
    std::string name;
    /// The content, inflated. For an entry that the end of the file cuts, the part that survives.
    SourcePtr bytes;
    /// 0 where the writer recorded none.
    std::uint32_t crc = 0;
    bool isCut = false;
    /// The size that the entry should have, where that is known.
    std::uint64_t sizeBytes = 0;
};

/// The entries of a zip, without folders and macOS's resource forks.
class ZipIndex {
public:
    /// Lists the central directory; nothing if it is lost or damaged.
    static std::optional<ZipIndex> fromDirectory(const SourcePtr& archive);

    using SizeHint = std::function<std::optional<std::uint64_t>(std::string_view name)>;
    /// Walks the local headers of a zip that has no directory. Where a header leaves the size open,
    /// `hint` saves searching the data for its end.
    static ZipIndex fromLocalHeaders(
        const SourcePtr& archive, const SizeHint& hint = {}, std::size_t mostEntries = SIZE_MAX);

    const std::vector<ZipEntry>& entries() const { return m_entries; }
    const ZipEntry* find(const std::string& name) const;
    /// The folder, with its slash, of the least nested entry called `fileName`.
    std::optional<std::string> folderHolding(std::string_view fileName) const;
    bool lacksDirectory() const { return m_lacksDirectory; }
    /// What follows the closing record and its comment.
    std::uint64_t trailingBytes() const { return m_trailingBytes; }

private:
    void add(ZipEntry entry);
    /// Where `name` is in m_byName, or the free place where it would go.
    std::size_t placeOf(std::string_view name) const;

    std::vector<ZipEntry> m_entries;
    /// An open hash table of entry numbers, from 1. A map's scattered nodes miss the cache, and made
    /// the time to open a file grow faster than its number of entries.
    std::vector<std::uint32_t> m_byName = std::vector<std::uint32_t>(16);
    bool m_lacksDirectory = false;
    std::uint64_t m_trailingBytes = 0;
};

} // namespace ckptview
