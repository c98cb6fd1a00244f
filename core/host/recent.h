#pragma once

#include <algorithm>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace ckptview {

/// Keeps the few things that were last used, by a key. Safe from any thread.
template <class T>
class Recent {
public:
    explicit Recent(std::size_t most)
        : m_most(most)
    {
    }

    /// Null if it is not kept; and it is kept no longer.
    std::shared_ptr<T> take(const std::string& key) { return swapIn(key, nullptr); }
    void keep(const std::string& key, std::shared_ptr<T> thing) { swapIn(key, std::move(thing)); }

    std::shared_ptr<T> get(const std::string& key, const std::function<std::shared_ptr<T>()>& make)
    {
        std::unique_lock lock(m_mutex);
        const auto found = std::ranges::find(m_kept, key, &Kept::first);
        auto thing = found == m_kept.end() ? nullptr : found->second;
        lock.unlock();
        thing = thing ? thing : make();
        keep(key, thing);
        return thing;
    }

private:
    using Kept = std::pair<std::string, std::shared_ptr<T>>;

    std::shared_ptr<T> swapIn(const std::string& key, std::shared_ptr<T> thing)
    {
        // Freed after the lock, since that takes long for a large index.
        std::list<Kept> dropped;
        const std::scoped_lock lock(m_mutex);
        const auto found = std::ranges::find(m_kept, key, &Kept::first);
        auto before = found == m_kept.end() ? nullptr : found->second;
        if (before) {
            m_kept.erase(found);
        }
        if (thing) {
            m_kept.emplace_front(key, std::move(thing));
        }
        if (m_kept.size() > m_most) {
            dropped.splice(dropped.end(), m_kept, std::prev(m_kept.end()));
        }
        return before;
    }

    std::size_t m_most;
    std::mutex m_mutex;
    std::list<Kept> m_kept;
};

} // namespace ckptview
