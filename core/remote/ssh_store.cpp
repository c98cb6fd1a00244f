#include "core/remote/ssh_store.h"

#include "core/io/error.h"
#include "core/remote/block_cache.h"
#include "core/remote/store_errands.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

std::function<void(const std::string&, std::uint64_t)> largeOpeningListener;

/// The files of one checkpoint, which one round trip verifies together.
class OpenVersions {
public:
    OpenVersions(const Host& host, std::map<std::string, FileIdentity> versions)
        : m_host(host)
        , m_versions(std::move(versions))
    {
    }

    /// Each file asks in turn, so a file that has not had the last answer yet is given that.
    void verify(const std::string& path)
    {
        std::unique_lock lock(m_mutex);
        if (std::chrono::steady_clock::now() - m_verifiedAt < std::chrono::milliseconds(500)
            && m_answered.insert(path).second) {
            return;
        }
        lock.unlock();
        m_host.ask(kVerifyErrand, m_versions);
        lock.lock();
        m_verifiedAt = std::chrono::steady_clock::now();
        m_answered = {path};
    }

private:
    const Host& m_host;
    std::map<std::string, FileIdentity> m_versions;
    std::mutex m_mutex;
    std::chrono::steady_clock::time_point m_verifiedAt;
    std::set<std::string> m_answered;
};

class HostedFile final : public StoredFile {
public:
    HostedFile(
        const Host& host, const std::string& path, FileImage image, std::shared_ptr<OpenVersions> versions)
        : m_path(path)
        , m_image(std::move(image))
        , m_versions(std::move(versions))
        , m_rest(cachedSource(
              [&host, path, version = m_image.version](ByteRange range) {
                  auto bytes = host.ask(kReadErrand, path, version, range);
                  host.require(bytes.size() == range.sizeBytes);
                  return bytes;
              },
              m_image.version.sizeBytes, {}))
    {
    }

    std::uint64_t size() const override { return m_image.version.sizeBytes; }
    const std::string& path() const override { return m_path; }
    const FileIdentity& identity() const override { return m_image.version; }
    void verifyUnchanged() const override { m_versions->verify(m_path); }
    /// The host has checked each read.
    void verifyReads() const override { }

    void prefetch(std::span<const ByteRange> ranges) const override
    {
        for (const auto& range : ranges) {
            if (heldFrom(range.offset).empty()) {
                m_rest->prefetch({&range, 1});
            }
        }
    }

private:
    std::string_view heldFrom(std::uint64_t offset) const
    {
        const auto after = m_image.pieces.upper_bound(offset);
        if (after == m_image.pieces.begin()) {
            return {};
        }
        const auto& [start, bytes] = *std::prev(after);
        return std::string_view(bytes).substr(std::min<std::uint64_t>(offset - start, bytes.size()));
    }

    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        const auto held = heldFrom(offset).substr(0, out.size());
        std::ranges::copy(std::as_bytes(std::span(held)), out.begin());
        m_rest->read(offset + held.size(), out.subspan(held.size()));
    }

    std::string m_path;
    FileImage m_image;
    std::shared_ptr<OpenVersions> m_versions;
    SourcePtr m_rest;
};

class HostedStore final : public Store {
public:
    HostedStore(const Host& host, Rehearsal known)
        : m_host(host)
        , m_known(std::move(known))
    {
        m_files = filesOf(std::exchange(m_known.files, {}));
    }

    std::optional<Entry> stat(const std::string& path) const override
    {
        const auto known = m_known.entries.find(path);
        return known != m_known.entries.end() ? known->second : m_host.ask(kStatErrand, path);
    }

    std::vector<Entry> list(const std::string& folder) const override
    {
        const auto known = m_known.folders.find(folder);
        return known != m_known.folders.end() ? known->second : m_host.ask(kListErrand, folder);
    }

    FilePtr open(const std::string& path) const override
    {
        const auto known = m_files.find(path);
        return known != m_files.end() ? known->second
                                      : filesOf({{path, m_host.ask(kOpenErrand, path)}}).at(path);
    }

    StorePtr readyToOpen(const std::string& path) const override
    {
        auto rehearsal = m_host.ask(kRehearseErrand, path);
        if (rehearsal.unsentBytes > 0 && largeOpeningListener) {
            largeOpeningListener(path, rehearsal.unsentBytes);
        }
        return std::make_shared<HostedStore>(m_host, std::move(rehearsal));
    }

    const Host* host() const override { return &m_host; }

private:
    std::map<std::string, FilePtr> filesOf(std::map<std::string, FileImage> images) const
    {
        std::map<std::string, FileIdentity> versions;
        for (const auto& [path, image] : images) {
            versions[path] = image.version;
        }
        const auto together = std::make_shared<OpenVersions>(m_host, std::move(versions));
        std::map<std::string, FilePtr> files;
        for (auto& [path, image] : images) {
            files[path] = std::make_shared<HostedFile>(m_host, path, std::move(image), together);
        }
        return files;
    }

    const Host& m_host;
    Rehearsal m_known;
    std::map<std::string, FilePtr> m_files;
};

} // namespace

StorePtr storeOn(const Host& host)
{
    return std::make_shared<HostedStore>(host, Rehearsal());
}

void onLargeOpening(std::function<void(const std::string&, std::uint64_t)> listener)
{
    largeOpeningListener = std::move(listener);
}

} // namespace ckptview
