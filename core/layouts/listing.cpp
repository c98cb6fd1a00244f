#include "core/layouts/listing.h"

#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/text.h"

namespace ckptview {

const std::vector<Entry>& Listing::entries() const
{
    if (!m_entries) {
        try {
            m_entries = m_location.list();
        } catch (const Error& error) {
            if (error.isOutage()) {
                throw;
            }
            m_entries.emplace();
            m_fault = error.what();
        }
        for (const auto& entry : *m_entries) {
            m_entryNamed.emplace(entry.name, &entry);
        }
    }
    return *m_entries;
}

const std::string& Listing::fault() const
{
    entries();
    return m_fault;
}

const Entry* Listing::find(std::string_view path) const
{
    const auto* holder = folder(beforeLast(path, '/'));
    if (holder == nullptr || holder->entries().empty()) {
        return nullptr;
    }
    const auto found = holder->m_entryNamed.find(lastPart(path, '/'));
    return found == holder->m_entryNamed.end() ? nullptr : found->second;
}

bool Listing::hasFile(std::string_view path) const
{
    const auto* entry = find(path);
    return entry != nullptr && !entry->isFolder();
}

const Listing* Listing::folder(std::string_view path) const
{
    if (path.empty()) {
        return this;
    }
    if (const auto slash = path.find('/'); slash != std::string_view::npos) {
        const auto* first = folder(path.substr(0, slash));
        return first == nullptr ? nullptr : first->folder(path.substr(slash + 1));
    }
    const auto* entry = find(path);
    if (entry == nullptr || !entry->isFolder()) {
        return nullptr;
    }
    auto& inner = m_folders[entry];
    if (!inner) {
        inner = std::make_unique<Listing>(m_location.child(path));
    }
    return inner.get();
}

bool Listing::isRecognised(const std::string& name) const
{
    if (const auto known = m_isRecognised.find(name); known != m_isRecognised.end()) {
        return known->second;
    }
    try {
        return m_isRecognised[name] = isCheckpoint(*m_location.child(name).open());
    } catch (const Error& error) {
        if (error.isOutage()) {
            throw Error(error.kind(), m_location.child(name).path, error.cause());
        }
        return m_isRecognised[name] = false;
    }
}

} // namespace ckptview
