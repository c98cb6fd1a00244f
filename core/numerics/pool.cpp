#include "core/numerics/pool.h"

#include "core/io/cancel.h"
#include "core/io/process.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <list>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace ckptview {
namespace {

thread_local Priority threadPriority = Priority::Scan;
thread_local bool isPoolThread = false;

struct Batch {
    const std::function<void(std::size_t)>& body;
    std::size_t count;
    Priority priority;
    std::stop_token token;
    std::size_t next = 0;
    std::size_t running = 0;
    std::exception_ptr failure;
    std::condition_variable finished;
};

class Pool {
public:
    Pool()
    {
        // Past this the disk is the limit, and each thread's buffers count against our memory.
        constexpr unsigned kMostThreads = 16;
        for (unsigned i = 0; i < std::min(usableCores(), kMostThreads); ++i) {
            m_threads.emplace_back([this](const std::stop_token& stop) { serve(stop); });
        }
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

    void serve(const std::stop_token& stop)
    {
        isPoolThread = true;
        std::unique_lock lock(m_mutex);
        while (m_wake.wait(lock, stop, [&] { return !m_waiting.empty(); })) {
            const auto chosen = std::ranges::min_element(m_waiting, {}, &Batch::priority);
            auto& batch = **chosen;
            // To the back, so that batches of one priority take turns.
            m_waiting.splice(m_waiting.end(), m_waiting, chosen);
            const auto index = batch.next++;
            if (batch.next == batch.count) {
                m_waiting.pop_back();
            }
            ++batch.running;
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
    std::vector<std::jthread> m_threads;
};

} // namespace

void setThreadPriority(Priority priority)
{
    threadPriority = priority;
}

void forEach(std::size_t count, const std::function<void(std::size_t)>& body)
{
    if (isPoolThread || count <= 1) {
        for (std::size_t index = 0; index < count; ++index) {
            throwIfCancelled();
            body(index);
        }
        return;
    }
    static Pool pool;
    Batch batch{body, count, threadPriority, currentStopToken()};
    pool.run(batch);
    if (batch.failure) {
        std::rethrow_exception(batch.failure);
    }
    throwIfCancelled();
}

} // namespace ckptview
