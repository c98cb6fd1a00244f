#pragma once

#include "core/io/store.h"
#include "core/model/format.h"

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

    /// The format that one of this folder's files announces, or null. It costs a read, once.
    const Format* formatOf(const std::string& name) const;
    /// The first bytes of one; none if it cannot be read. This too is read once.
    const std::string& headOf(const std::string& name, std::uint64_t length) const;
    /// Whether it holds weights by a name that PyTorch, ONNX or their like would give.
    bool holdsNamedWeights() const;

private:
    Location m_location;
    mutable std::optional<std::vector<Entry>> m_entries;
    mutable std::string m_fault;
    mutable std::unordered_map<std::string_view, const Entry*> m_entryNamed;
    mutable std::map<const Entry*, std::unique_ptr<Listing>> m_folders;
    mutable std::unordered_map<std::string, const Format*> m_formats;
    mutable std::map<std::pair<std::string, std::uint64_t>, std::string> m_heads;
    mutable std::optional<bool> m_holdsNamedWeights;
};

} // namespace ckptview
