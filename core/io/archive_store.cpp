#include "core/io/archive_store.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <utility>

namespace ckptview {
namespace {

/// It cannot change by itself: the archive is the file to verify.
class MemberFile final : public StoredFile {
public:
    MemberFile(std::string path, SourcePtr bytes)
        : m_path(std::move(path))
        , m_bytes(std::move(bytes))
        , m_identity{.sizeBytes = m_bytes->size()}
    {
    }
    std::uint64_t size() const override { return m_identity.sizeBytes; }
    const std::string& path() const override { return m_path; }
    const FileIdentity& identity() const override { return m_identity; }
    void verifyUnchanged() const override { }
    void prefetch(std::span<const ByteRange> ranges) const override { m_bytes->prefetch(ranges); }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        m_bytes->read(offset, out);
    }

    std::string m_path;
    SourcePtr m_bytes;
    FileIdentity m_identity;
};

class MemberStore final : public ArchiveStore {
public:
    explicit MemberStore(std::span<const ArchiveMember> members)
    {
        for (const auto& member : members) {
            m_files.emplace(plain(member.name), member.bytes);
        }
    }

    std::vector<const ByteSource*> takeOpened() const override
    {
        const std::scoped_lock lock(m_mutex);
        const auto opened = std::exchange(m_opened, {});
        return {opened.begin(), opened.end()};
    }

    std::optional<Entry> stat(const std::string& path) const override
    {
        const auto key = plain(path);
        if (const auto file = m_files.find(key); file != m_files.end()) {
            return Entry{.name = fileNameOf(path), .version = {.sizeBytes = file->second->size()}};
        }
        const auto inner = m_files.lower_bound(key + "/");
        return inner != m_files.end() && inner->first.starts_with(key + "/")
            ? std::optional(Entry{fileNameOf(path), Entry::Type::Folder})
            : std::nullopt;
    }

    std::vector<Entry> list(const std::string& folder) const override
    {
        const auto prefix = plain(folder) + "/";
        std::vector<Entry> entries;
        for (auto each = m_files.lower_bound(prefix);
            each != m_files.end() && each->first.starts_with(prefix); ++each) {
            const auto slash = each->first.find('/', prefix.size());
            auto name = each->first.substr(prefix.size(), slash - prefix.size());
            if (slash == std::string::npos) {
                entries.push_back({.name = std::move(name), .version = {.sizeBytes = each->second->size()}});
            } else if (entries.empty() || entries.back().name != name) {
                entries.push_back({std::move(name), Entry::Type::Folder});
            }
        }
        std::ranges::sort(entries, naturalLess, &Entry::name);
        return entries;
    }

    FilePtr open(const std::string& path) const override
    {
        const auto file = m_files.find(plain(path));
        if (file == m_files.end()) {
            throw Error(ErrorKind::Missing, {}, "it is not in the archive");
        }
        const std::scoped_lock lock(m_mutex);
        m_opened.insert(file->second.get());
        return std::make_shared<MemberFile>(path, file->second);
    }

private:
    /// "./a//b" as "/a/b", and the root as "".
    static std::string plain(std::string_view path)
    {
        std::string result;
        for (const auto part : split(path, '/')) {
            if (!part.empty() && part != ".") {
                result.append("/").append(part);
            }
        }
        return result;
    }

    std::map<std::string, SourcePtr> m_files;
    mutable std::mutex m_mutex;
    mutable std::set<const ByteSource*> m_opened;
};

} // namespace

std::shared_ptr<const ArchiveStore> ArchiveStore::of(std::span<const ArchiveMember> members)
{
    return std::make_shared<MemberStore>(members);
}

} // namespace ckptview
