#include "core/host/served_disk.h"

#include "core/io/error.h"
#include "core/remote/address.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// A file under another name, whose reads someone may watch.
class RelayedFile final : public StoredFile {
public:
    RelayedFile(FilePtr file, std::string path, std::function<void(ByteRange)> onRead = {})
        : m_file(std::move(file))
        , m_path(std::move(path))
        , m_onRead(std::move(onRead))
    {
    }

    std::uint64_t size() const override { return m_file->size(); }
    const std::string& path() const override { return m_path; }
    const FileIdentity& identity() const override { return m_file->identity(); }
    void verifyUnchanged() const override { m_file->verifyUnchanged(); }
    void verifyReads() const override { m_file->verifyReads(); }
    void prefetch(std::span<const ByteRange> ranges) const override { m_file->prefetch(ranges); }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        m_file->read(offset, out);
        if (m_onRead) {
            m_onRead({offset, out.size()});
        }
    }

    FilePtr m_file;
    std::string m_path;
    std::function<void(ByteRange)> m_onRead;
};

class ServedDisk final : public Store {
public:
    explicit ServedDisk(std::string root)
        : m_root(std::move(root))
    {
    }

    std::optional<Entry> stat(const std::string& path) const override
    {
        auto entry = localDisk()->stat(onDisk(path));
        if (entry) {
            entry->name = fileNameOf(path);
        }
        return entry;
    }

    std::vector<Entry> list(const std::string& folder) const override
    {
        return localDisk()->list(onDisk(folder));
    }

    FilePtr open(const std::string& path) const override
    {
        return std::make_shared<RelayedFile>(localDisk()->open(onDisk(path)), path);
    }

private:
    std::string onDisk(const std::string& path) const
    {
        if (!WireReader({}, m_root).isOnHost(path) || path.find('\0') != std::string::npos) {
            throw Error(ErrorKind::Missing, {}, "it is not on this host");
        }
        const auto rest = path.substr(m_root.size());
        return rest == "/~" || rest.starts_with("/~/")
            ? firstVariable({"HOME", "USERPROFILE"}) + rest.substr(2)
            : rest.empty() ? "/"
                           : rest;
    }

    std::string m_root;
};

/// It outlives the rehearsal in the checkpoint that was opened, and notes nothing then.
class NotingStore final : public Store, public std::enable_shared_from_this<NotingStore> {
public:
    explicit NotingStore(StorePtr store)
        : m_store(std::move(store))
    {
    }

    std::optional<Entry> stat(const std::string& path) const override
    {
        auto entry = m_store->stat(path);
        note([&] { return m_answers.entries.try_emplace(path, entry); });
        return entry;
    }

    std::vector<Entry> list(const std::string& folder) const override
    {
        auto entries = m_store->list(folder);
        note([&] { return m_answers.folders.try_emplace(folder, entries); });
        return entries;
    }

    FilePtr open(const std::string& path) const override
    {
        auto file = m_store->open(path);
        note([&] { file = m_reads.try_emplace(path, Reads{file}).first->second.file; });
        return std::make_shared<RelayedFile>(file, path, [self = shared_from_this(), path](ByteRange range) {
            self->note([&] { self->m_reads[path].ranges.push_back(range); });
        });
    }

    Rehearsal finish()
    {
        // Beyond this it is no index, and is better fetched block by block.
        std::uint64_t budgetBytes = 64 << 20;
        const std::scoped_lock lock(m_mutex);
        m_isNoting = false;
        for (auto& [path, reads] : std::exchange(m_reads, {})) {
            auto& image = m_answers.files[path] = {reads.file->identity()};
            for (const auto& [offset, sizeBytes] : united(std::move(reads.ranges))) {
                if (sizeBytes > budgetBytes) {
                    m_answers.unsentBytes += sizeBytes;
                    continue;
                }
                budgetBytes -= sizeBytes;
                image.pieces[offset] = reads.file->readString(offset, sizeBytes);
            }
            reads.file->verifyReads();
        }
        return std::move(m_answers);
    }

private:
    struct Reads {
        FilePtr file;
        std::vector<ByteRange> ranges;
    };

    static std::vector<ByteRange> united(std::vector<ByteRange> ranges)
    {
        std::ranges::sort(ranges, {}, &ByteRange::offset);
        std::vector<ByteRange> runs;
        for (const auto& range : ranges) {
            if (runs.empty() || range.offset > runs.back().offset + runs.back().sizeBytes) {
                runs.push_back(range);
            }
            auto& run = runs.back();
            run.sizeBytes = std::max(run.sizeBytes, range.offset + range.sizeBytes - run.offset);
        }
        return runs;
    }

    void note(const std::function<void()>& write) const
    {
        if (m_isNoting) {
            const std::scoped_lock lock(m_mutex);
            write();
        }
    }

    StorePtr m_store;
    std::atomic<bool> m_isNoting = true;
    mutable std::mutex m_mutex;
    mutable Rehearsal m_answers;
    mutable std::map<std::string, Reads> m_reads;
};

} // namespace

StorePtr servedDisk(const std::string& root)
{
    return std::make_shared<ServedDisk>(root);
}

Rehearsal rehearse(const StorePtr& store, const std::function<void(const StorePtr&)>& work)
{
    const auto noting = std::make_shared<NotingStore>(store);
    try {
        work(noting);
    } catch (const Error& error) {
        // The other end meets any fault of the files itself, and words it as for its own.
        if (error.isOutage() || error.kind() == ErrorKind::Changed) {
            noting->finish();
            throw;
        }
    }
    return noting->finish();
}

} // namespace ckptview
