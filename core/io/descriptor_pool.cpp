#include "core/io/descriptor_pool.h"

#include "core/io/system.h"

#include <algorithm>
#include <cerrno>
#include <list>
#include <mutex>
#include <unordered_map>

namespace ckptview {
namespace {

class DescriptorPool {
public:
    static DescriptorPool& instance()
    {
        // Never destroyed, since a source may outlive the statics.
        static auto* const pool = new DescriptorPool;
        return *pool;
    }

    DescriptorPtr find(const void* owner)
    {
        const std::scoped_lock lock(m_mutex);
        const auto found = m_placeOf.find(owner);
        if (found == m_placeOf.end()) {
            return nullptr;
        }
        m_recent.splice(m_recent.begin(), m_recent, found->second);
        return found->second->second;
    }

    DescriptorPtr add(const void* owner, Descriptor descriptor)
    {
        auto shared = std::make_shared<const Descriptor>(std::move(descriptor));
        // The rest is for outputs, inflated entries and the window.
        // Windows lets nobody rename another file over an open one, so there a file is open only during a
        // read.
        const auto capacity =
            os::kIsWindows ? 0 : std::clamp<std::size_t>(descriptorLimit() * 3 / 8, 1, 4096);
        Recent closed; // Outside the lock: closing can be slow on a network disk.
        const std::scoped_lock lock(m_mutex);
        if (!m_placeOf.contains(owner)) {
            m_recent.emplace_front(owner, shared);
            m_placeOf[owner] = m_recent.begin();
        }
        while (m_recent.size() > capacity) {
            m_placeOf.erase(m_recent.back().first);
            closed.splice(closed.end(), m_recent, std::prev(m_recent.end()));
        }
        return shared;
    }

    void remove(const void* owner)
    {
        Recent closed;
        const std::scoped_lock lock(m_mutex);
        if (const auto found = m_placeOf.extract(owner)) {
            closed.splice(closed.end(), m_recent, found.mapped());
        }
    }

    void clear()
    {
        const std::scoped_lock lock(m_mutex);
        m_placeOf.clear();
        m_recent.clear();
    }

private:
    /// Newest first.
    using Recent = std::list<std::pair<const void*, DescriptorPtr>>;

    std::mutex m_mutex;
    Recent m_recent;
    std::unordered_map<const void*, Recent::iterator> m_placeOf;
};

} // namespace

std::size_t descriptorLimit()
{
    return os::descriptorLimit();
}

int openMakingRoom(const std::function<int()>& open)
{
    const int number = open();
    if (number >= 0 || (errno != EMFILE && errno != ENFILE)) {
        return number;
    }
    DescriptorPool::instance().clear();
    return open();
}

PooledDescriptor::PooledDescriptor(Descriptor descriptor)
{
    DescriptorPool::instance().add(this, std::move(descriptor));
}

PooledDescriptor::~PooledDescriptor()
{
    DescriptorPool::instance().remove(this);
}

DescriptorPtr PooledDescriptor::get(const std::function<Descriptor()>& reopen) const
{
    auto descriptor = DescriptorPool::instance().find(this);
    return descriptor ? descriptor : DescriptorPool::instance().add(this, reopen());
}

} // namespace ckptview
