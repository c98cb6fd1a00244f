#include "core/remote/block_cache.h"

#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/numerics/pool_wait.h"
#include "core/remote/fetchers.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

namespace ckptview {

namespace {

constexpr std::uint64_t kCacheBytes = 192 << 20;
constexpr std::uint64_t kLeastBlockBytes = 16 << 10;
constexpr std::uint64_t kLargestBlockBytes = 2 << 20;
/// A gap this small costs less than a request.
constexpr std::uint64_t kNeighbourBytes = 32 << 10;
/// Reading ahead starts after this much was read in a row, and never runs further ahead than was read.
constexpr std::uint64_t kStreakToReadAhead = 512 << 10;
constexpr std::uint64_t kFurthestAheadBytes = 8 << 20;

struct CachedBlock;
using BlockPtr = std::shared_ptr<CachedBlock>;
using BlockMap = std::map<std::uint64_t, BlockPtr>;

struct CachedBlock {
    /// A block that was read ahead is Spent once it has been read. It keeps its place without its bytes, so
    /// that a thread further back does not read ahead over it again.
    enum class State : std::uint8_t { Planned, Fetching, Held, Spent, Lost };

    BlockMap* owner = nullptr;
    std::uint64_t offset = 0;
    std::uint64_t end = 0;
    /// The bytes that were read in a row up to its start, and from it.
    std::uint64_t streak = 0;
    std::uint64_t readBytes = 0;
    /// How often these bytes were spent before.
    unsigned pass = 0;
    bool isAhead = false;
    State state = State::Planned;
    std::shared_ptr<const std::string> bytes;
    std::exception_ptr failure;
    std::list<CachedBlock*>::iterator place;
};

/// Its mutex guards every block of every source.
struct HeldBlocks {
    std::mutex mutex;
    std::condition_variable_any changed;
    std::list<CachedBlock*> byLastUse;
    std::uint64_t sizeBytes = 0;

    void hold(CachedBlock& block, std::string bytes)
    {
        block.bytes = std::make_shared<const std::string>(std::move(bytes));
        block.place = byLastUse.insert(byLastUse.end(), &block);
        block.state = CachedBlock::State::Held;
        sizeBytes += block.end - block.offset;
        while (sizeBytes > kCacheBytes) {
            forget(*byLastUse.front());
        }
    }

    void release(CachedBlock& block)
    {
        if (block.state == CachedBlock::State::Held) {
            byLastUse.erase(block.place);
            sizeBytes -= block.end - block.offset;
            block.bytes.reset();
        }
        block.state = CachedBlock::State::Spent;
    }

    void forget(CachedBlock& block)
    {
        release(block);
        block.state = CachedBlock::State::Lost;
        block.owner->erase(block.owner->find(block.offset));
    }
};

HeldBlocks& heldBlocks()
{
    // Never destroyed, since sources live until exit.
    static auto* const held = new HeldBlocks;
    return *held;
}

class CachedSource final : public ByteSource, public std::enable_shared_from_this<CachedSource> {
public:
    CachedSource(RangeFetcher fetch, std::uint64_t sizeBytes, std::string head)
        : m_fetch(std::move(fetch))
        , m_size(sizeBytes)
    {
        const std::scoped_lock lock(m_held.mutex);
        if (!head.empty()) {
            const auto block = plan(0, head.size());
            m_held.hold(*block, std::move(head));
        }
    }
    CachedSource(const CachedSource&) = delete;
    CachedSource& operator=(const CachedSource&) = delete;
    ~CachedSource() override
    {
        const std::scoped_lock lock(m_held.mutex);
        for (const auto& [offset, block] : m_blocks) {
            m_held.release(*block);
        }
    }

    std::uint64_t size() const override { return m_size; }

    void prefetch(std::span<const ByteRange> ranges) const override
    {
        const std::scoped_lock lock(m_held.mutex);
        for (const auto& [offset, sizeBytes] : ranges) {
            const auto before = offset < m_size ? lastFrom(offset) : nullptr;
            if (offset >= m_size || sizeBytes == 0 || (before && offset < before->end)) {
                continue;
            }
            const auto length = std::min(sizeBytes, kLargestBlockBytes);
            if (before && before->state == State::Planned && offset - before->end < kNeighbourBytes
                && offset + length - before->offset <= kLargestBlockBytes) {
                before->end = endOfGap(offset, length);
            } else {
                start(plan(offset, length));
            }
        }
    }

private:
    using State = CachedBlock::State;
    using Lock = std::unique_lock<std::mutex>;

    /// The last block that starts at or before `offset`.
    BlockPtr lastFrom(std::uint64_t offset) const
    {
        const auto after = m_blocks.upper_bound(offset);
        return after == m_blocks.begin() ? nullptr : std::prev(after)->second;
    }

    std::uint64_t endOfGap(std::uint64_t offset, std::uint64_t length) const
    {
        const auto after = m_blocks.upper_bound(offset);
        return offset + std::min(length, (after == m_blocks.end() ? m_size : after->first) - offset);
    }

    BlockPtr plan(std::uint64_t offset, std::uint64_t length) const
    {
        auto block = std::make_shared<CachedBlock>(CachedBlock{&m_blocks, offset, endOfGap(offset, length)});
        m_blocks.emplace(offset, block);
        return block;
    }

    void start(const BlockPtr& block) const
    {
        fetchInBackground([source = weak_from_this(), block] {
            if (const auto self = source.lock()) {
                Lock lock(self->m_held.mutex);
                self->fill(*block, lock);
            }
        });
    }

    /// Fetches the block, unless another thread has begun to. The caller keeps it alive.
    void fill(CachedBlock& block, Lock& lock) const
    {
        if (block.state != State::Planned) {
            return;
        }
        block.state = State::Fetching;
        const ByteRange range{block.offset, block.end - block.offset};
        lock.unlock();
        std::exception_ptr failure;
        try {
            const PoolWait waiting;
            auto bytes = m_fetch(range);
            lock.lock();
            m_held.hold(block, std::move(bytes));
        } catch (const Cancelled&) {
            // Ignored: whoever else waits for it fetches it anew.
        } catch (...) {
            failure = std::current_exception();
        }
        if (!lock.owns_lock()) {
            lock.lock();
        }
        if (block.state == State::Fetching) {
            block.failure = failure;
            m_held.forget(block);
        }
        m_held.changed.notify_all();
    }

    BlockPtr blockAt(std::uint64_t offset, std::uint64_t wantedBytes) const
    {
        auto before = lastFrom(offset);
        const bool isInside = before && offset < before->end;
        if (isInside && before->state != State::Spent) {
            return before;
        }
        // It counts the bytes that were read, so hopping from header to header starts no download.
        const auto streak = before && !isInside && offset - before->end < kNeighbourBytes
            ? before->streak + std::min(before->readBytes, before->end - before->offset)
            : 0;
        if (isInside) {
            m_held.forget(*before);
        }
        auto block =
            plan(offset, std::clamp(std::max(wantedBytes, streak), kLeastBlockBytes, kLargestBlockBytes));
        block->streak = streak;
        block->pass = isInside ? before->pass + 1 : streak > 0 ? before->pass : 0;
        return block;
    }

    void readAhead(const CachedBlock& from) const
    {
        const auto distance = std::min({from.streak, kFurthestAheadBytes, m_size - from.end});
        for (auto at = from.end; from.streak >= kStreakToReadAhead && at < from.end + distance;) {
            auto block = lastFrom(at);
            if (at < block->end && block->state == State::Spent && block->pass < from.pass) {
                m_held.forget(*block);
                continue;
            }
            if (at >= block->end) {
                block = plan(at, std::min(from.streak, kLargestBlockBytes));
                block->isAhead = true;
                block->pass = from.pass;
                block->streak = from.streak + (at - from.offset);
                start(block);
            }
            at = block->end;
        }
    }

    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        while (!out.empty()) {
            Lock lock(m_held.mutex);
            const auto block = blockAt(offset, out.size());
            if (block->readBytes == 0) {
                readAhead(*block);
            }
            fill(*block, lock);
            if (block->state == State::Fetching) {
                const PoolWait waiting;
                m_held.changed.wait(
                    lock, currentStopToken(), [&] { return block->state != State::Fetching; });
            }
            if (block->failure) {
                std::rethrow_exception(block->failure);
            }
            if (block->state != State::Held) {
                throwIfCancelled();
                continue;
            }
            const auto bytes = block->bytes;
            const auto length = std::min<std::uint64_t>(out.size(), block->end - offset);
            block->readBytes += length;
            m_held.byLastUse.splice(m_held.byLastUse.end(), m_held.byLastUse, block->place);
            if (block->isAhead && block->readBytes >= bytes->size() && offset + length == block->end) {
                m_held.release(*block);
            }
            lock.unlock();
            std::memcpy(out.data(), bytes->data() + (offset - block->offset), length);
            out = out.subspan(length);
            offset += length;
        }
    }

    HeldBlocks& m_held = heldBlocks();
    RangeFetcher m_fetch;
    std::uint64_t m_size;
    mutable BlockMap m_blocks;
};

} // namespace

SourcePtr cachedSource(RangeFetcher fetch, std::uint64_t sizeBytes, std::string head)
{
    return std::make_shared<CachedSource>(std::move(fetch), sizeBytes, std::move(head));
}

} // namespace ckptview
