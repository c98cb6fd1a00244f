#include "core/io/streamed_source.h"

#include "core/io/cancel.h"
#include "core/io/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <utility>

namespace ckptview {
namespace {

constexpr std::uint64_t kFlowBlockBytes = 256 << 10;
/// What one stream may hold unread, and what all may hold with their decoders.
constexpr std::uint64_t kMostFlowBytes = 48 << 20;
constexpr std::uint64_t kMostBytesOfFlows = 192 << 20;
/// A guess at a decoder's window and buffers.
constexpr std::uint64_t kDecoderBytes = 1 << 20;

/// Fails on the last bytes of a stream that goes on, and so also makes the decoder reach its checksum.
class ExactDecoder final : public Decoder {
public:
    ExactDecoder(std::unique_ptr<Decoder> inner, std::uint64_t sizeBytes)
        : m_inner(std::move(inner))
        , m_size(sizeBytes)
    {
    }

    std::size_t produce(std::span<std::byte> out) override
    {
        const auto produced = m_inner->produce(out);
        m_done += produced;
        std::array<std::byte, 8> beyond{};
        if (m_done > m_size || (m_done == m_size && m_inner->produce(beyond) > 0)) {
            throw FormatError(fmt::format("encoded data goes on past its {} bytes", m_size));
        }
        if (produced == 0 && m_done < m_size) {
            throw FormatError(fmt::format("encoded data ends after {} of its {} bytes", m_done, m_size));
        }
        return produced;
    }

private:
    std::unique_ptr<Decoder> m_inner;
    std::uint64_t m_size;
    std::uint64_t m_done = 0;
};

/// One pass through a stream.
struct Flow {
    struct Block {
        std::vector<std::byte> bytes;
        std::size_t readBytes = 0;
    };

    std::mutex mutex;
    std::condition_variable advanced;
    /// One thread decodes, outside the lock, while the others take what is there.
    bool isDecoding = false;
    std::unique_ptr<Decoder> decoder;
    std::uint64_t decodedBytes = 0;
    /// By where they end.
    std::map<std::uint64_t, Block> blocks;
    std::vector<std::byte> spare;
    std::atomic<std::uint64_t> heldBytes = 0;
    /// The damage that the decoder met, or empty.
    std::string fault;
    bool isAbandoned = false;
};

/// Keeps the unfinished flows alive, newest first, as far as memory allows.
class LiveFlows {
public:
    static LiveFlows& instance()
    {
        // Never destroyed, since a source may outlive the statics.
        static auto* const flows = new LiveFlows;
        return *flows;
    }

    void touch(const std::shared_ptr<Flow>& flow)
    {
        Flows evicted; // Freed outside the lock: a decoder may own another streamed source.
        const std::scoped_lock lock(m_mutex);
        m_flows.remove(flow);
        m_flows.push_front(flow);
        std::uint64_t total = 0;
        const auto over = std::ranges::find_if(m_flows,
            [&](const auto& each) { return (total += each->heldBytes + kDecoderBytes) > kMostBytesOfFlows; });
        evicted.splice(evicted.end(), m_flows, over, m_flows.end());
    }

    void drop(const std::shared_ptr<Flow>& flow)
    {
        const std::scoped_lock lock(m_mutex);
        m_flows.remove(flow);
    }

private:
    using Flows = std::list<std::shared_ptr<Flow>>;

    std::mutex m_mutex;
    Flows m_flows;
};

class StreamedSource final : public ByteSource {
public:
    StreamedSource(std::uint64_t sizeBytes, std::function<std::unique_ptr<Decoder>()> start)
        : m_size(sizeBytes)
        , m_start(std::move(start))
        , m_copy(decodedSource(sizeBytes, [this] { return startExact(); }))
    {
    }
    ~StreamedSource() override
    {
        if (const auto flow = m_flow.lock()) {
            LiveFlows::instance().drop(flow);
        }
    }
    std::uint64_t size() const override { return m_size; }

private:
    std::unique_ptr<Decoder> startExact() const { return std::make_unique<ExactDecoder>(m_start(), m_size); }

    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        const auto flow = m_usesCopy ? nullptr : currentFlow();
        if (flow && readFlowing(flow, offset, out)) {
            return;
        }
        m_usesCopy = true;
        if (flow) {
            LiveFlows::instance().drop(flow);
        }
        m_copy->read(offset, out);
    }

    std::shared_ptr<Flow> currentFlow() const
    {
        const std::scoped_lock lock(m_mutex);
        auto flow = m_flow.lock();
        if (!flow) {
            m_flow = flow = std::make_shared<Flow>();
        }
        return flow;
    }

    /// False if the flow has passed these bytes, or cannot hold what lies before them.
    bool readFlowing(const std::shared_ptr<Flow>& flow, std::uint64_t offset, std::span<std::byte> out) const
    {
        std::unique_lock lock(flow->mutex);
        while (!out.empty()) {
            if (offset >= flow->decodedBytes) {
                if (!advance(flow, lock)) {
                    return false;
                }
                continue;
            }
            const auto found = flow->blocks.upper_bound(offset);
            if (found == flow->blocks.end() || found->first - offset > found->second.bytes.size()) {
                return false;
            }
            auto& [bytes, readBytes] = found->second;
            const auto rest = std::span(bytes).last(found->first - offset);
            const auto count = std::min(rest.size(), out.size());
            std::memcpy(out.data(), rest.data(), count);
            out = out.subspan(count);
            offset += count;
            readBytes += count;
            if (readBytes >= bytes.size()) {
                flow->heldBytes -= bytes.size();
                flow->spare = std::move(bytes);
                flow->blocks.erase(found);
            }
        }
        if (flow->decodedBytes == m_size && flow->blocks.empty()) {
            LiveFlows::instance().drop(flow);
        }
        return true;
    }

    /// Decodes one more block, or waits for the thread that does.
    bool advance(const std::shared_ptr<Flow>& flow, std::unique_lock<std::mutex>& lock) const
    {
        throwIfCancelled();
        if (!flow->fault.empty()) {
            throw FormatError(flow->fault);
        }
        if (flow->isAbandoned || flow->heldBytes > kMostFlowBytes) {
            return false;
        }
        if (flow->isDecoding) {
            flow->advanced.wait(lock);
            return true;
        }
        flow->isDecoding = true;
        auto bytes = std::exchange(flow->spare, {});
        const auto wanted = std::clamp<std::uint64_t>(m_size - flow->decodedBytes, 8, kFlowBlockBytes);
        const auto relock = [&] {
            lock.lock();
            flow->isDecoding = false;
            flow->advanced.notify_all();
        };
        lock.unlock();
        try {
            LiveFlows::instance().touch(flow);
            if (!flow->decoder) {
                flow->decoder = startExact();
            }
            bytes.resize(wanted);
            bytes.resize(flow->decoder->produce(bytes));
        } catch (const FormatError& error) {
            relock();
            flow->fault = error.what();
            throw;
        } catch (...) {
            relock();
            flow->isAbandoned = true;
            throw;
        }
        relock();
        flow->decodedBytes += bytes.size();
        flow->heldBytes += bytes.size();
        flow->blocks[flow->decodedBytes].bytes = std::move(bytes);
        if (flow->decodedBytes == m_size) {
            flow->decoder.reset();
        }
        return true;
    }

    std::uint64_t m_size;
    std::function<std::unique_ptr<Decoder>()> m_start;
    SourcePtr m_copy;
    mutable std::atomic<bool> m_usesCopy = false;
    mutable std::mutex m_mutex;
    mutable std::weak_ptr<Flow> m_flow;
};

} // namespace

SourcePtr streamedSource(std::uint64_t sizeBytes, std::function<std::unique_ptr<Decoder>()> start)
{
    return std::make_shared<StreamedSource>(sizeBytes, std::move(start));
}

} // namespace ckptview
