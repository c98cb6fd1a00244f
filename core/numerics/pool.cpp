#include "core/numerics/pool.h"

#include "core/io/cancel.h"
#include "core/io/process.h"
#include "core/numerics/pool_wait.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace ckptview {
namespace {

thread_local Priority threadPriority = Priority::Scan;

struct Batch {
    const std::function<void(std::size_t)>& body;
    std::size_t count;
    Priority priority;
    std::stop_token token;
    std::size_t next = 0;
    std::size_t running = 0;
    std::exception_ptr failure;
    std::condition_variable finished;
    /// Those of its running threads that wait for a server.
    std::size_t stalled = 0;
};

/// The batch that this thread of the pool works on, and how many PoolWaits it is in.
thread_local Batch* threadBatch = nullptr;
thread_local int threadWaits = 0;

class Pool {
public:
    Pool()
    {
        // Past this the disk is the limit, and each thread's buffers count against our memory.
        constexpr unsigned kMostThreads = 16;
        for (unsigned i = 0; i < std::min(usableCores(), kMostThreads); ++i) {
            m_threads.emplace_back([this](const std::stop_token& stop) { serve(stop, false); });
        }
    }

    void noteStall(Batch& batch, bool begins)
    {
        const std::scoped_lock lock(m_mutex);
        batch.stalled = begins ? batch.stalled + 1 : batch.stalled - 1;
        m_stalled = begins ? m_stalled + 1 : m_stalled - 1;
        try {
            if (m_spares.size() < std::min(m_stalled, kMostSpares)) {
                m_spares.emplace_back([this](const std::stop_token& stop) { serve(stop, true); });
            }
        } catch (const std::system_error&) {
            // Ignored: the other work then waits too.
        }
        m_wake.notify_all();
    }

    void run(Batch& batch)
    {
        // Lets a cancelled batch leave at once, even while it waits behind more urgent work.
        const std::stop_callback onCancel(batch.token, [&] {
            const std::scoped_lock lock(m_mutex);
            withdraw(batch);
        });
        std::unique_lock lock(m_mutex);
        if (batch.next < batch.count) {
            m_waiting.push_back(&batch);
        }
        m_wake.notify_all();
        batch.finished.wait(lock, [&] { return batch.next == batch.count && batch.running == 0; });
    }

private:
    void withdraw(Batch& batch)
    {
        batch.next = batch.count;
        m_waiting.remove(&batch);
        batch.finished.notify_all();
    }

    /// A spare thread stands in for a stalled one, and keeps clear of batches that would stall it too.
    std::list<Batch*>::iterator nextFor(bool isSpare)
    {
        const auto isOut = [&](const Batch* batch) {
            return isSpare && (batch->stalled > 0 || m_busySpares >= m_stalled);
        };
        const auto next = std::ranges::min_element(
            m_waiting, {}, [&](const Batch* batch) { return std::pair(isOut(batch), batch->priority); });
        return next != m_waiting.end() && isOut(*next) ? m_waiting.end() : next;
    }

    void serve(const std::stop_token& stop, bool isSpare)
    {
        std::unique_lock lock(m_mutex);
        while (m_wake.wait(lock, stop, [&] { return nextFor(isSpare) != m_waiting.end(); })) {
            const auto chosen = nextFor(isSpare);
            auto& batch = **chosen;
            // To the back, so that batches of one priority take turns.
            m_waiting.splice(m_waiting.end(), m_waiting, chosen);
            const auto index = batch.next++;
            if (batch.next == batch.count) {
                m_waiting.pop_back();
            }
            ++batch.running;
            m_busySpares += isSpare ? 1 : 0;
            threadBatch = &batch;
            lock.unlock();
            std::exception_ptr failure;
            try {
                const CancelScope scope(batch.token);
                batch.body(index);
            } catch (...) {
                failure = std::current_exception();
            }
            lock.lock();
            --batch.running;
            m_busySpares -= isSpare ? 1 : 0;
            if (failure && !batch.failure) {
                batch.failure = std::exchange(failure, nullptr);
            }
            if (batch.failure || batch.next == batch.count) {
                withdraw(batch);
            }
        }
    }

    std::mutex m_mutex;
    std::condition_variable_any m_wake;
    std::list<Batch*> m_waiting;
    static constexpr std::size_t kMostSpares = 32;
    std::size_t m_stalled = 0;
    std::size_t m_busySpares = 0;
    std::vector<std::jthread> m_threads;
    std::vector<std::jthread> m_spares;
};

Pool& thePool()
{
    static Pool pool;
    return pool;
}

} // namespace

PoolWait::PoolWait()
{
    if (threadBatch != nullptr && threadWaits++ == 0) {
        thePool().noteStall(*threadBatch, true);
    }
}

PoolWait::~PoolWait()
{
    if (threadBatch != nullptr && --threadWaits == 0) {
        thePool().noteStall(*threadBatch, false);
    }
}

void setThreadPriority(Priority priority)
{
    threadPriority = priority;
}

void forEach(std::size_t count, const std::function<void(std::size_t)>& body)
{
    if (threadBatch != nullptr || count <= 1) {
        for (std::size_t index = 0; index < count; ++index) {
            throwIfCancelled();
            body(index);
        }
        return;
    }
    Batch batch{body, count, threadPriority, currentStopToken()};
    thePool().run(batch);
    if (batch.failure) {
        std::rethrow_exception(batch.failure);
    }
    throwIfCancelled();
}

} // namespace ckptview
