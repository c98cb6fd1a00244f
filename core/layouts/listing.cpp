#include "core/layouts/listing.h"

#include "core/formats/compressed_file.h"
#include "core/formats/format_table.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/part_names.h"

namespace ckptview {

namespace {

/// A file that cannot be read shows nothing here; opening it as a checkpoint says why.
void lookInto(const Location& location, const std::function<void(const ByteSource&)>& look)
{
    try {
        look(*location.open());
    } catch (const Error& error) {
        if (error.isOutage()) {
            throw Error(error.kind(), location.path, error.cause());
        }
    }
}

} // namespace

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

const Format* Listing::formatOf(const std::string& name) const
{
    if (const auto known = m_formats.find(name); known != m_formats.end()) {
        return known->second;
    }
    const Format* format = nullptr;
    lookInto(m_location.child(name), [&](const ByteSource& bytes) {
        const auto rows = formatTable();
        const auto row = std::ranges::find_if(rows,
            [&](const FormatRow& each) { return each.recognizes != nullptr && each.recognizes(bytes); });
        format = row == rows.end() || !mayHoldCheckpoint(bytes) ? nullptr : &row->format;
    });
    return m_formats[name] = format;
}

const std::string& Listing::headOf(const std::string& name, std::uint64_t length) const
{
    if (const auto known = m_heads.find({name, length}); known != m_heads.end()) {
        return known->second;
    }
    std::string head;
    lookInto(m_location.child(name), [&](const ByteSource& bytes) { head = bytes.head(length); });
    return m_heads[{name, length}] = std::move(head);
}

bool Listing::holdsNamedWeights() const
{
    if (!m_holdsNamedWeights) {
        m_holdsNamedWeights = std::ranges::any_of(entries(), [](const Entry& entry) {
            const auto& name = entry.name;
            return !entry.isFolder() && !name.starts_with('.') && !sideFileRole(name) && !isGuestName(name)
                && (hasCheckpointExtension(name) || weightsNameOf(name));
        });
    }
    return *m_holdsNamedWeights;
}

} // namespace ckptview
