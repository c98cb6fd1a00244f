#include "core/remote/http_store.h"

#include "core/formats/registry.h"
#include "core/io/byte_cursor.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/remote/address.h"
#include "core/remote/fetchers.h"
#include "core/remote/locations.h"
#include "core/remote/look_again.h"

#include <algorithm>
#include <string_view>

namespace ckptview {

namespace {

constexpr std::uint64_t kUsualHeadBytes = 64 << 10;

/// Brings into the cache what a reader will ask for first.
void fetchIndexOf(const ByteSource& file)
{
    constexpr std::uint64_t kLargestIndexBytes = 4 << 20;
    const auto head = file.head(9);
    if (head.size() == 9 && head.back() == '{' && loadAt<std::uint64_t>(head, 0) < kLargestIndexBytes) {
        file.head(8 + loadAt<std::uint64_t>(head, 0)); // The header of safetensors.
    } else if (head.starts_with("PK")) {
        isCheckpoint(file); // It reads the zip's directory.
    }
}

} // namespace

std::string HttpStore::keyOf(const std::string& path) const
{
    return plainKey(std::string_view(path).substr(std::min(m_root.size(), path.size())));
}

bool HttpStore::forgetIfOld() const
{
    const bool isOld = std::chrono::steady_clock::now() - m_lastFetch > std::chrono::seconds(10);
    if (isOld) {
        m_files.clear();
        m_folders.clear();
    }
    return isOld;
}

void HttpStore::forget() const
{
    const std::scoped_lock lock(m_mutex);
    forgetOwn(forgetIfOld());
    m_files.clear();
    m_folders.clear();
}

void lookAgainAt(const std::string& address)
{
    if (const auto store = hasScheme(address)
            ? std::dynamic_pointer_cast<const HttpStore>(locationOf(address).store)
            : nullptr) {
        store->forget();
    }
}

HttpStore::Folder HttpStore::folderAt(const std::string& key) const
{
    std::unique_lock lock(m_mutex);
    forgetIfOld();
    if (const auto known = m_folders.find(key); known != m_folders.end()) {
        return known->second;
    }
    lock.unlock();
    auto folder = fetchFolder(key);
    lock.lock();
    m_lastFetch = std::chrono::steady_clock::now();
    return m_folders[key] = std::move(folder);
}

FilePtr HttpStore::fileAt(const std::string& key, std::uint64_t headBytes) const
{
    std::unique_lock lock(m_mutex);
    forgetIfOld();
    if (const auto known = m_files.find(key); known != m_files.end()) {
        return known->second;
    }
    lock.unlock();
    FilePtr file;
    std::string whyMissing;
    try {
        file = openHttpFile(targetOf(key), headBytes, [this] {
            const std::scoped_lock changing(m_mutex);
            m_lastFetch = {};
        });
        m_hasOpened = true;
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::Missing) {
            throw;
        }
        whyMissing = error.what();
    }
    lock.lock();
    if (!file) {
        m_whyMissing[key] = whyMissing;
    }
    m_lastFetch = std::chrono::steady_clock::now();
    return m_files[key] = file;
}

std::optional<HttpStore::Listed> HttpStore::listedAt(const std::string& key) const
{
    const auto folder = folderAt(std::string(beforeLast(key, '/')));
    const std::string name(lastPart(key, '/'));
    return folder && folder->contains(name) ? std::optional(folder->at(name)) : std::nullopt;
}

Entry HttpStore::folderEntry(const std::string& key) const
{
    return {fileNameOf(pathOf(key)), Entry::Type::Folder, false, remoteVersion(pathOf(key), 0, 0, "")};
}

std::optional<Entry> HttpStore::stat(const std::string& path) const
{
    const auto key = keyOf(path);
    std::unique_lock lock(m_mutex);
    const auto parent = m_folders.find(std::string(beforeLast(key, '/')));
    const bool isListed = !key.empty() && parent != m_folders.end() && parent->second;
    lock.unlock();
    if (isListed) {
        const auto listed = listedAt(key);
        return listed ? std::optional(listed->entry) : std::nullopt;
    }
    FilePtr file;
    try {
        file = key.empty() ? nullptr : fileAt(key, kUsualHeadBytes);
    } catch (const DeniedByServer&) {
        // To those who may not list it, a bucket denies what it does not have, such as a config beside the
        // weights.
        if (m_hasOpened && key.ends_with(".json")) {
            return std::nullopt;
        }
        if (!hasFolders() || !folderAt(key)) {
            throw;
        }
    }
    // Some servers answer for a folder with an empty file.
    if ((!file || file->size() == 0) && hasFolders() && folderAt(key)) {
        return folderEntry(key);
    }
    return file ? std::optional(Entry{.name = fileNameOf(path), .version = file->identity()}) : std::nullopt;
}

std::vector<Entry> HttpStore::list(const std::string& folder) const
{
    Folder found;
    try {
        found = folderAt(keyOf(folder));
    } catch (const Error& error) {
        throw error.at(folder);
    }
    if (!found) {
        throw Error(ErrorKind::Missing, folder, "no such folder");
    }
    std::vector<Entry> entries;
    for (const auto& [name, listed] : *found) {
        entries.push_back(listed.entry);
    }
    std::ranges::sort(entries, naturalLess, &Entry::name);
    return entries;
}

FilePtr HttpStore::open(const std::string& path) const
{
    const auto key = keyOf(path);
    if (auto file = fileAt(key, kUsualHeadBytes)) {
        return file;
    }
    const std::scoped_lock lock(m_mutex);
    throw Error(ErrorKind::Missing, {}, m_whyMissing[key]);
}

void HttpStore::openAhead(const std::vector<std::string>& paths) const
{
    // Many shards have small headers.
    const auto headBytes =
        std::clamp<std::uint64_t>((1 << 20) / (paths.size() + 1), 4 << 10, kUsualHeadBytes);
    fetchEach(paths.size(), [&](std::size_t index) {
        try {
            if (paths[index].ends_with('/')) {
                if (hasFolders()) {
                    folderAt(keyOf(paths[index]));
                }
            } else if (const auto file = fileAt(keyOf(paths[index]), headBytes)) {
                fetchIndexOf(*file);
            }
        } catch (const Error& error) {
            // Any other fault shows when the file is read.
            if (error.isOutage()) {
                throw Error(error.kind(), paths[index], error.cause());
            }
        }
    });
}

StorePtr storeFor(const std::string& root, const std::function<StorePtr()>& make)
{
    static std::mutex mutex;
    static auto* const stores = new std::map<std::string, StorePtr>;
    const std::scoped_lock lock(mutex);
    auto& store = (*stores)[root];
    if (!store) {
        store = make();
    }
    return store;
}

} // namespace ckptview
