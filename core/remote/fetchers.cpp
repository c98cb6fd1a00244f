#include "core/remote/fetchers.h"

#include "core/io/cancel.h"
#include "core/numerics/pool_wait.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// Runs `work` so that either token cancels it.
void underBoth(const std::stop_token& first, const std::stop_token& second, const std::function<void()>& work)
{
    std::stop_source either;
    const auto stop = [&] { either.request_stop(); };
    const std::stop_callback onFirst(first, stop);
    const std::stop_callback onSecond(second, stop);
    const CancelScope scope(either.get_token());
    work();
}

std::atomic<bool> hasCurlStarted = false;

class Fetchers {
public:
    Fetchers() = default;
    Fetchers(const Fetchers&) = delete;
    Fetchers& operator=(const Fetchers&) = delete;
    ~Fetchers()
    {
        for (auto& thread : m_threads) {
            thread.request_stop();
        }
    }

    void add(std::function<void()> task)
    {
        const std::scoped_lock lock(m_mutex);
        m_tasks.emplace_back(std::move(task), currentStopToken());
        try {
            if (m_tasks.size() > m_idle && m_threads.size() < kFetchers) {
                m_threads.emplace_back([this](const std::stop_token& stop) { serve(stop); });
            }
        } catch (const std::system_error&) {
            // Ignored: a reader fetches for itself what no thread has begun.
        }
        m_wake.notify_one();
    }

private:
    void serve(const std::stop_token& stop)
    {
        std::unique_lock lock(m_mutex);
        for (++m_idle; m_wake.wait(lock, stop, [&] { return !m_tasks.empty(); }); ++m_idle) {
            --m_idle;
            auto [task, token] = std::move(m_tasks.front());
            m_tasks.pop_front();
            lock.unlock();
            underBoth(stop, token, std::exchange(task, {}));
            lock.lock();
        }
    }

    std::mutex m_mutex;
    std::condition_variable_any m_wake;
    std::deque<std::pair<std::function<void()>, std::stop_token>> m_tasks;
    std::size_t m_idle = 0;
    std::vector<std::jthread> m_threads;
};

} // namespace

void noteCurlStarted()
{
    hasCurlStarted = true;
}

void fetchInBackground(std::function<void()> task)
{
    // What is made later ends earlier. ssh needs no libcurl, and a file over HTTP has used it before it gets
    // here.
    if (hasCurlStarted) {
        static Fetchers afterCurl;
        afterCurl.add(std::move(task));
    } else {
        static Fetchers withoutCurl;
        withoutCurl.add(std::move(task));
    }
}

void fetchEach(std::size_t count, const std::function<void(std::size_t)>& body)
{
    const PoolWait waiting;
    const auto token = currentStopToken();
    std::stop_source failed;
    std::exception_ptr failure;
    std::atomic<std::size_t> next = 0;
    const auto work = [&] {
        try {
            underBoth(token, failed.get_token(), [&] {
                for (auto index = next++; index < count; index = next++) {
                    throwIfCancelled();
                    body(index);
                }
            });
        } catch (...) {
            if (failed.request_stop()) {
                failure = std::current_exception();
            }
        }
    };
    std::vector<std::jthread> threads;
    try {
        while (threads.size() + 1 < std::min(count, kFetchers)) {
            threads.emplace_back(work);
        }
    } catch (const std::system_error&) {
        // Ignored: fewer threads only take longer.
    }
    work();
    threads.clear();
    if (failure) {
        std::rethrow_exception(failure);
    }
}

} // namespace ckptview
