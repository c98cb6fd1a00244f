#include "core/formats/jax/folder_keys.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

class ListedFile final : public StoredFile {
public:
    ListedFile(Location location, const FileIdentity& version)
        : m_location(std::move(location))
        , m_version(version)
    {
    }

    std::uint64_t size() const override { return m_version.sizeBytes; }
    const std::string& path() const override { return m_location.path; }
    const FileIdentity& identity() const override { return m_version; }
    void prefetch(std::span<const ByteRange> ranges) const override { opened().prefetch(ranges); }

    void verifyUnchanged() const override
    {
        if (m_isOpen) {
            m_file->verifyUnchanged();
        }
    }

    void verifyReads() const override
    {
        if (m_isOpen) {
            m_file->verifyReads();
        }
    }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        opened().read(offset, out);
    }

    const StoredFile& opened() const
    {
        const std::scoped_lock lock(m_mutex);
        if (m_file) {
            return *m_file;
        }
        FilePtr file;
        try {
            file = m_location.open();
        } catch (const Error& error) {
            if (error.isOutage()) {
                throw;
            }
            if (error.kind() != ErrorKind::Missing) {
                throw FormatError(error.kind(), fmt::format("{}: {}", m_location.name(), error.what()));
            }
        }
        // Over HTTP, a listing and the answer for a file agree only on the size. Nodes that share a disk may
        // number it differently.
        const bool listsVersions = m_location.store == localDisk() || path().starts_with("ssh://");
        if (!file || file->size() != size()
            || (listsVersions
                && (file->identity().inode != m_version.inode
                    || file->identity().modifiedNanoseconds != m_version.modifiedNanoseconds))) {
            throw FileChangedError(fmt::format("{} has changed since the checkpoint was opened", path()));
        }
        m_file = std::move(file);
        m_isOpen = true;
        return *m_file;
    }

    Location m_location;
    FileIdentity m_version;
    mutable std::mutex m_mutex;
    mutable FilePtr m_file;
    mutable std::atomic<bool> m_isOpen = false;
};

class FolderKeys {
public:
    FolderKeys(const Input& input, Checkpoint& checkpoint)
        : m_input(input)
        , m_folder(input.location.parent())
        , m_checkpoint(checkpoint)
    {
        if (hasScheme(m_folder.path)) {
            listAhead();
        }
    }

    SourcePtr find(const std::string& key)
    {
        if (key == m_input.location.name()) {
            return m_input.bytes;
        }
        const auto* entry = entryAt(key);
        if (entry == nullptr || !entry->isFile()) {
            return nullptr;
        }
        auto& file = m_files[key];
        if (file) {
            return file;
        }
        file = std::make_shared<ListedFile>(m_folder.child(key), entry->version);
        if (const auto* own = m_input.part) {
            if (auto name = childPath(beforeLast(own->name, '/'), key);
                !m_checkpoint.partNamed.contains(name)) {
                m_checkpoint.addPart(
                    {std::move(name), own->role, {}, own->key, m_folder.child(key), entry->version, file});
            }
        }
        return file;
    }

    void expect(const std::vector<std::string>& keys)
    {
        std::set<std::string> paths;
        for (const auto& key : keys) {
            if (hasScheme(m_folder.path) && entryAt(key) != nullptr) {
                paths.insert(m_folder.child(key).path);
            }
        }
        m_folder.store->openAhead({paths.begin(), paths.end()});
    }

private:
    using Entries = std::map<std::string, Entry, std::less<>>;

    const Entries& entriesIn(const std::string& folder)
    {
        auto known = m_folders.find(folder);
        if (known == m_folders.end()) {
            known = m_folders.try_emplace(folder).first;
            try {
                for (auto& entry : (folder.empty() ? m_folder : m_folder.child(folder)).list()) {
                    known->second[entry.name] = entry;
                }
            } catch (const Error& error) {
                if (error.isOutage()) {
                    throw;
                }
                m_folders.erase(known);
                throw FormatError(error.kind(), error.what());
            }
        }
        return known->second;
    }

    const Entry* entryAt(std::string_view key)
    {
        std::string folder;
        const Entry* entry = nullptr;
        for (const auto name : split(key, '/')) {
            if (entry != nullptr && !entry->isFolder()) {
                return nullptr;
            }
            const auto& entries = entriesIn(folder);
            const auto found = entries.find(name);
            if (found == entries.end()) {
                return nullptr;
            }
            entry = &found->second;
            folder = childPath(folder, name);
        }
        return entry;
    }

    /// A level at a time, so that a server is asked side by side.
    void listAhead()
    {
        constexpr int kDeepest = 8;
        constexpr std::size_t kMostFolders = 20'000;
        std::vector<std::string> level{""};
        for (int depth = 0;
            depth < kDeepest && !level.empty() && m_folders.size() + level.size() < kMostFolders; ++depth) {
            std::vector<std::string> paths;
            for (const auto& folder : std::exchange(level, {})) {
                for (const auto& [name, entry] : entriesIn(folder)) {
                    if (entry.isFolder() && !entry.isLink) {
                        level.push_back(childPath(folder, name));
                        paths.push_back(m_folder.child(level.back()).path + "/");
                    }
                }
            }
            m_folder.store->openAhead(paths);
        }
    }

    Input m_input;
    Location m_folder;
    Checkpoint& m_checkpoint;
    std::unordered_map<std::string, Entries> m_folders;
    std::unordered_map<std::string, FilePtr> m_files;
};

} // namespace

StoredKeys keysBeside(const Input& input, Checkpoint& checkpoint)
{
    if (!input.location) {
        throw FormatError("this is one file of an Orbax checkpoint, whose others cannot be reached from "
                          "here; open its folder");
    }
    const auto folder = std::make_shared<FolderKeys>(input, checkpoint);
    return {[folder](const std::string& key) { return folder->find(key); },
        [folder](const std::vector<std::string>& keys) { folder->expect(keys); }};
}

} // namespace ckptview
