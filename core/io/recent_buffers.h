#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <list>
#include <memory>
#include <mutex>

namespace ckptview {

/// What sources have decoded and used of late, by source and offset. Whoever has acquired a buffer keeps it
/// alive, even once it is dropped here. Never destroy one of these: a source may outlive the statics.
template <class Buffer>
class RecentBuffers {
public:
    explicit RecentBuffers(std::size_t capacity)
        : m_capacity(capacity)
    {
    }

    /// A new one if it is not kept.
    std::shared_ptr<Buffer> acquire(const void* owner, std::uint64_t offset = 0)
    {
        std::list<Entry> dropped; // Freed after the lock: a buffer may own another source.
        const std::scoped_lock lock(m_mutex);
        const auto found = std::ranges::find_if(
            m_entries, [&](const Entry& entry) { return entry.owner == owner && entry.offset == offset; });
        if (found != m_entries.end()) {
            m_entries.splice(m_entries.begin(), m_entries, found);
        } else {
            m_entries.push_front({owner, offset, std::make_shared<Buffer>()});
        }
        if (m_entries.size() > m_capacity) {
            dropped.splice(dropped.end(), m_entries, std::prev(m_entries.end()));
        }
        return m_entries.front().buffer;
    }

    void release(const void* owner)
    {
        std::list<Entry> dropped;
        const std::scoped_lock lock(m_mutex);
        for (auto next = m_entries.begin(); next != m_entries.end();) {
            if (const auto entry = next++; entry->owner == owner) {
                dropped.splice(dropped.end(), m_entries, entry);
            }
        }
    }

private:
    struct Entry {
        const void* owner;
        std::uint64_t offset;
        std::shared_ptr<Buffer> buffer;
    };

    std::size_t m_capacity;
    std::mutex m_mutex;
    /// Newest first.
    std::list<Entry> m_entries;
};

} // namespace ckptview
