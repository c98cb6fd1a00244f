#pragma once

#include "core/remote/http_file.h"

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace ckptview {

/// What the stores over HTTP share. Files and listings are remembered for a few seconds, since opening a
/// checkpoint asks for them many times. A store lives until exit.
class HttpStore : public Store {
public:
    std::optional<Entry> stat(const std::string& path) const override;
    std::vector<Entry> list(const std::string& folder) const final;
    FilePtr open(const std::string& path) const final;
    void openAhead(const std::vector<std::string>& paths) const final;

    /// See lookAgainAt().
    void forget() const;

protected:
    struct Listed {
        Entry entry;
        std::string hash;
    };
    /// By name. Null where there is no such folder.
    using Folder = std::shared_ptr<const std::map<std::string, Listed>>;

    /// Every path starts with `root`, such as "s3://bucket"; a key is the rest, without stray slashes.
    explicit HttpStore(std::string root)
        : m_root(std::move(root))
    {
    }
    virtual std::string keyOf(const std::string& path) const;
    std::string pathOf(const std::string& key) const { return key.empty() ? m_root : m_root + "/" + key; }
    Folder folderAt(const std::string& key) const;
    std::optional<Listed> listedAt(const std::string& key) const;
    Entry folderEntry(const std::string& key) const;

    /// A server that pages without end must not hold us.
    static constexpr int kMostPages = 2000;

private:
    virtual bool hasFolders() const { return true; }
    /// `isIdle` if it has opened and listed nothing for some seconds.
    virtual void forgetOwn(bool /*isIdle*/) const { }
    virtual HttpTarget targetOf(const std::string& key) const = 0;
    virtual Folder fetchFolder(const std::string& key) const = 0;

    /// Null for a file that is missing.
    FilePtr fileAt(const std::string& key, std::uint64_t headBytes) const;
    bool forgetIfOld() const;

    std::string m_root;
    mutable std::mutex m_mutex;
    mutable std::map<std::string, FilePtr> m_files;
    mutable std::map<std::string, Folder> m_folders;
    mutable std::map<std::string, std::string> m_whyMissing;
    mutable std::chrono::steady_clock::time_point m_lastFetch;
    mutable std::atomic<bool> m_hasOpened = false;
};

// One for each kind of address. Each gives the store, and the address as it is shown.

/// With `isFromUser`, an address without a query is told apart from the same one with a query.
Location webLocation(const std::string& text, bool isFromUser);
/// Nothing for a web address that is not the hub's.
std::optional<Location> hubLocation(const std::string& text);
Location s3Location(const std::string& text);

/// The one store for `root`, made on first use.
StorePtr storeFor(const std::string& root, const std::function<StorePtr()>& make);

} // namespace ckptview
