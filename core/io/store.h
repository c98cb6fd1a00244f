#pragma once

#include "core/io/byte_source.h"
#include "core/io/file_system.h"

namespace ckptview {

/// A name in a store, with links followed.
struct Entry {
    enum class Type : std::uint8_t { File, Folder, Device, BrokenLink };

    std::string name;
    Type type = Type::File;
    bool isLink = false;
    FileIdentity version;

    bool isFile() const { return type == Type::File; }
    bool isFolder() const { return type == Type::Folder; }
    bool operator==(const Entry&) const = default;
};

/// One version of a file.
class StoredFile : public ByteSource {
public:
    virtual const std::string& path() const = 0;
    virtual const FileIdentity& identity() const = 0;
    /// Throws FileChangedError if the path no longer leads to this version.
    virtual void verifyUnchanged() const = 0;
    /// The same, but free where nothing was read since the last check.
    virtual void verifyReads() const { verifyUnchanged(); }
};

using FilePtr = std::shared_ptr<const StoredFile>;

class Host;
class Store;
using StorePtr = std::shared_ptr<const Store>;

/// Where files lie: a disk, an archive or a server. Every call may be a round trip, from any thread.
class Store {
public:
    Store() = default;
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;
    virtual ~Store() = default;

    virtual std::optional<Entry> stat(const std::string& path) const = 0;
    /// In natural order.
    virtual std::vector<Entry> list(const std::string& folder) const = 0;
    /// The errors give the cause alone; the caller names the file.
    virtual FilePtr open(const std::string& path) const = 0;
    /// A hint that these will be opened soon, so that a slow store can fetch their indexes all at once. A
    /// path that ends in a slash is a folder that will be listed.
    virtual void openAhead(const std::vector<std::string>& /*paths*/) const { }
    /// Where the store can do so in one step: a store with the same paths, which has at hand all that opening
    /// the checkpoint at this path asks for. Else null.
    virtual StorePtr readyToOpen(const std::string& /*path*/) const { return nullptr; }
    /// Null unless a program of ours runs beside the files.
    virtual const Host* host() const { return nullptr; }
};

const StorePtr& localDisk();

/// A file or folder in a store.
struct Location {
    StorePtr store;
    std::string path;

    /// False for bytes that lie nowhere, such as an inflated stream.
    explicit operator bool() const { return store != nullptr; }
    std::string name() const { return fileNameOf(path); }
    Location parent() const { return {store, folderOf(path)}; }
    Location child(std::string_view relativePath) const { return {store, joinPath(path, relativePath)}; }

    std::optional<Entry> stat() const { return store->stat(path); }
    std::vector<Entry> list() const { return store->list(path); }
    FilePtr open() const { return store->open(path); }
};

} // namespace ckptview
