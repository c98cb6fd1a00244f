#pragma once

#include "core/io/error.h"
#include "core/io/host.h"
#include "core/remote/frames.h"
#include "core/remote/ssh_launch.h"

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace ckptview {

/// One run of ssh, with any number of errands on it at once. Once it has failed, it stays so.
class SshConnection {
public:
    explicit SshConnection(SshLaunch launch);
    SshConnection(const SshConnection&) = delete;
    SshConnection& operator=(const SshConnection&) = delete;
    ~SshConnection();

    /// Returns the payload of the answer. `onNews` runs on the calling thread.
    std::string call(std::string payload, const Host::OnNews& onNews);
    /// Fails all that waits.
    void close(const std::string& cause);

    bool isOpen() const;
    /// Whether a new one should take its place. That waits a moment after a failure, so that the other
    /// threads of a job fail with it and do not each log in.
    bool isSpent() const;

private:
    void receive();
    void send();
    void collectMessages();
    void post(const Frame& frame);
    void fail(const std::string& cause, Remedy remedy = Remedy::None);
    void explainEnd(std::optional<int> status);
    Frame nextFrameOf(std::uint32_t id);

    SshLaunch m_launch;
    ChildProcess m_ssh;

    mutable std::mutex m_mutex;
    std::condition_variable_any m_arrived;
    std::condition_variable m_posted;
    std::deque<std::string> m_outbox;
    /// By the id of each errand that someone waits for.
    std::map<std::uint32_t, std::deque<Frame>> m_inboxes;
    std::uint32_t m_lastId = 0;
    bool m_isGreeted = false;
    std::atomic<std::uint64_t> m_heardBytes = 0;
    SshMessages m_messages;
    std::optional<Error> m_failure;
    std::chrono::steady_clock::time_point m_spentFrom;

    std::jthread m_collector;
    std::jthread m_sender;
    std::jthread m_receiver;
};

} // namespace ckptview
