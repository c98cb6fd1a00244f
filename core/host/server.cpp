#include "core/host/server.h"

#include "core/host/served_disk.h"
#include "core/host/services.h"
#include "core/io/cancel.h"
#include "core/io/child_process.h"
#include "core/io/error.h"
#include "core/remote/frames.h"
#include "core/remote/locations.h"

#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

namespace ckptview {

namespace {

/// The other end pings twice a minute. A line that died without a word must not hold a scheduler's job.
constexpr int kSilentMinutesToEnd = 10;
constexpr std::size_t kMostVisits = 512;

/// At once: a thread may hang in a dead disk, and nothing needs saving.
[[noreturn]] void endServing(int status)
{
    std::_Exit(status);
}

void sendFrame(const Frame& frame)
{
    static std::mutex mutex;
    const auto bytes = bytesOf(frame);
    const std::scoped_lock lock(mutex);
    if (!writeStandardOutput(bytes)) {
        endServing(0);
    }
}

class RunningVisit final : public Visit {
public:
    explicit RunningVisit(std::uint32_t id)
        : m_id(id)
    {
    }

    void tell(std::string news) override { sendFrame({Frame::Kind::News, m_id, std::move(news)}); }
    std::string takeHint() override { return swapHint({}); }
    std::string swapHint(std::string hint)
    {
        const std::scoped_lock lock(m_mutex);
        return std::exchange(m_hint, std::move(hint));
    }
    void cancel() { m_stop.request_stop(); }

    void run(WireReader request)
    {
        try {
            const auto name = request.text();
            const auto service = services().find(name);
            if (service == services().end()) {
                throw Error(ErrorKind::Unreachable, {},
                    fmt::format("the host's ckptview-cli " CKPTVIEW_VERSION
                                " does not know \"{}\"; use the same version on both",
                        name),
                    Remedy::SetRemoteCommand);
            }
            const CancelScope scope(m_stop.get_token());
            setThreadPriority(service->second.priority);
            sendFrame({Frame::Kind::Answer, m_id, service->second.run(request, *this)});
        } catch (const std::exception&) {
            sendFrame({Frame::Kind::Failure, m_id, currentFailure()});
        }
    }

private:
    std::uint32_t m_id;
    std::stop_source m_stop;
    std::mutex m_mutex;
    std::string m_hint;
};

/// Each errand has a thread, which mostly waits for the pool or the disk.
class Server {
public:
    void take(Frame frame)
    {
        m_silentMinutes = 0;
        if (frame.kind == Frame::Kind::Ping) {
            sendFrame(frame);
        } else if (frame.kind == Frame::Kind::Root && m_root.empty() && frame.payload.starts_with("ssh://")) {
            m_root = frame.payload;
            confineTo(servedDisk(m_root));
        } else if (frame.kind == Frame::Kind::Call && !m_root.empty()) {
            start(std::move(frame));
        } else if (frame.kind != Frame::Kind::Hint && frame.kind != Frame::Kind::Cancel) {
            throwGarbled();
        } else if (const auto visit = visitOf(frame.id); visit && frame.kind == Frame::Kind::Hint) {
            visit->swapHint(std::move(frame.payload));
        } else if (visit) {
            visit->cancel();
        }
    }

    [[noreturn]] void endAfterSilence()
    {
        while (m_silentMinutes++ < kSilentMinutesToEnd) {
            std::this_thread::sleep_for(std::chrono::minutes(1));
        }
        endServing(0);
    }

private:
    std::shared_ptr<RunningVisit> visitOf(std::uint32_t id)
    {
        const std::scoped_lock lock(m_mutex);
        return m_visits.contains(id) ? m_visits[id] : nullptr;
    }

    void start(Frame call)
    {
        const auto id = call.id;
        const auto visit = std::make_shared<RunningVisit>(id);
        std::unique_lock lock(m_mutex);
        try {
            if (m_visits.size() >= kMostVisits) {
                throw Error(ErrorKind::Shortage, {}, "the host has too much to do; its disk may hang");
            }
            std::thread([this, id, visit, request = std::move(call.payload)] {
                visit->run({request, m_root});
                const std::scoped_lock ending(m_mutex);
                m_visits.erase(id);
            }).detach();
            m_visits[id] = visit;
        } catch (const std::exception&) {
            lock.unlock();
            sendFrame({Frame::Kind::Failure, id, currentFailure()});
        }
    }

    std::string m_root;
    std::atomic<int> m_silentMinutes = 0;
    std::mutex m_mutex;
    std::map<std::uint32_t, std::shared_ptr<RunningVisit>> m_visits;
};

} // namespace

void serve()
{
    Server server;
    try {
        writeStandardOutput(greeting());
        std::thread([&server] { server.endAfterSilence(); }).detach();
        FrameReader frames(readStandardInput);
        while (auto frame = frames.next()) {
            server.take(std::move(*frame));
        }
    } catch (const std::exception& error) {
        fmt::print(stderr, "ckptview-cli serve: {}\n", error.what());
        endServing(2);
    }
    endServing(0);
}

} // namespace ckptview
