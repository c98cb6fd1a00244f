#pragma once

#include "core/io/store.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ckptview {

/// A folder as the layouts see it. Each folder is listed once, and only when it is asked about, so
/// that however many layouts look, a store pays one round trip. For one thread at a time.
class Listing {
public:
    explicit Listing(Location location)
        : m_location(std::move(location))
    {
    }

    const Location& location() const { return m_location; }
    /// In natural order; none if the folder cannot be listed.
    const std::vector<Entry>& entries() const;
    /// Why it cannot be listed, or "".
    const std::string& fault() const;

    /// `path` may lead into sub-folders.
    const Entry* find(std::string_view path) const;
    /// A broken link counts, so that reading it says what is wrong.
    bool hasFile(std::string_view path) const;
    /// Null if there is no such folder; "" is this one.
    const Listing* folder(std::string_view path) const;

    /// Whether some reader recognises one of this folder's files. It costs a read, once.
    bool isRecognised(const std::string& name) const;

private:
    Location m_location;
    mutable std::optional<std::vector<Entry>> m_entries;
    mutable std::string m_fault;
    mutable std::unordered_map<std::string_view, const Entry*> m_entryNamed;
    mutable std::map<const Entry*, std::unique_ptr<Listing>> m_folders;
    mutable std::unordered_map<std::string, bool> m_isRecognised;
};

} // namespace ckptview
