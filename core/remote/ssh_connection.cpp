#include "core/remote/ssh_connection.h"

#include "core/io/cancel.h"
#include "core/io/text.h"
#include "core/remote/exchange.h"

#include <fmt/format.h>

#include <span>
#include <utility>

namespace ckptview {

namespace {

/// The host ends if it hears nothing for many times this, which frees a scheduler's job after a lost line.
constexpr std::chrono::seconds kIdlePingPeriod{30};
constexpr int kShellFoundNoCommand = 127;

} // namespace

SshConnection::SshConnection(SshLaunch launch)
    : m_launch(std::move(launch))
    , m_ssh(m_launch.words, m_launch.environment)
{
    try {
        m_collector = std::jthread([this] { collectMessages(); });
        m_sender = std::jthread([this] { send(); });
        m_receiver = std::jthread([this] { receive(); });
    } catch (const std::system_error&) {
        close("there is no thread for the connection");
    }
}

SshConnection::~SshConnection()
{
    close("the connection was closed");
}

void SshConnection::close(const std::string& cause)
{
    const std::scoped_lock lock(m_mutex);
    fail(cause);
    m_spentFrom = {};
}

bool SshConnection::isOpen() const
{
    const std::scoped_lock lock(m_mutex);
    return m_isGreeted && !m_failure;
}

bool SshConnection::isSpent() const
{
    const std::scoped_lock lock(m_mutex);
    return m_failure && std::chrono::steady_clock::now() >= m_spentFrom;
}

void SshConnection::fail(const std::string& cause, Remedy remedy)
{
    if (m_failure) {
        return;
    }
    m_failure.emplace(ErrorKind::Unreachable, m_launch.root, cause, remedy);
    m_spentFrom = std::chrono::steady_clock::now() + std::chrono::seconds(m_inboxes.empty() ? 0 : 1);
    m_ssh.hangUp();
    m_arrived.notify_all();
    m_posted.notify_all();
}

void SshConnection::post(const Frame& frame)
{
    m_outbox.push_back(bytesOf(frame));
    m_posted.notify_all();
}

void SshConnection::collectMessages()
{
    forEachLineOf(m_ssh, ChildProcess::Stream::Errors, [this](const std::string& line) {
        std::unique_lock lock(m_mutex);
        m_messages.add(line);
        if (!m_isGreeted && m_launch.onMessage) {
            lock.unlock();
            m_launch.onMessage(line);
        }
    });
}

/// Nothing is written before the greeting, lest a shell that stands in the program's place run it.
void SshConnection::send()
{
    std::unique_lock lock(m_mutex);
    while (!m_failure) {
        if (!m_isGreeted || m_outbox.empty()) {
            if (m_posted.wait_for(lock, kIdlePingPeriod) == std::cv_status::timeout && m_isGreeted) {
                post({Frame::Kind::Ping});
            }
            continue;
        }
        const auto bytes = std::move(m_outbox.front());
        m_outbox.pop_front();
        lock.unlock();
        const bool isTaken = m_ssh.write(bytes);
        lock.lock();
        if (!isTaken) {
            return;
        }
    }
}

void SshConnection::receive()
{
    try {
        FrameReader frames([this](std::span<char> out) {
            const auto count = m_ssh.read(ChildProcess::Stream::Output, out);
            m_heardBytes += count;
            return count;
        });
        if (const auto hello = frames.nextGreeting(); hello && hello->protocol != kProtocolVersion) {
            const std::scoped_lock lock(m_mutex);
            fail(
                fmt::format("its ckptview-cli {} speaks version {} of the protocol, and this one {}; install "
                            "ckptview-cli " CKPTVIEW_VERSION " there",
                    hello->version, hello->protocol, kProtocolVersion),
                Remedy::SetRemoteCommand);
        } else if (hello) {
            std::unique_lock lock(m_mutex);
            m_isGreeted = true;
            m_messages = {};
            m_outbox.push_front(bytesOf({Frame::Kind::Root, 0, m_launch.root}));
            m_posted.notify_all();
            lock.unlock();
            while (auto frame = frames.next()) {
                const std::scoped_lock sorting(m_mutex);
                if (const auto inbox = m_inboxes.find(frame->id); inbox != m_inboxes.end()) {
                    inbox->second.push_back(std::move(*frame));
                    m_arrived.notify_all();
                }
            }
        }
    } catch (const std::exception& error) {
        const std::scoped_lock lock(m_mutex);
        fail(error.what());
    }
    std::unique_lock lock(m_mutex);
    const bool hasEndedItself = !m_failure;
    lock.unlock();
    const auto status = m_ssh.finish(hasEndedItself);
    // A shared connection of ssh's may keep the stream of messages open for ever.
    m_ssh.hangUp();
    m_collector.join();
    lock.lock();
    explainEnd(status);
}

void SshConnection::explainEnd(std::optional<int> status)
{
    const auto said = m_messages.asAside();
    if (m_isGreeted) {
        fail("the connection was lost" + said);
    } else if (status == kSshFailed || !status) {
        fail("ssh could not connect" + said);
    } else if (contains(said, "subcommand is required")) {
        fail("its ckptview-cli is too old to be reached over ssh; install ckptview-cli " CKPTVIEW_VERSION
             " there",
            Remedy::SetRemoteCommand);
    } else if (status == kShellFoundNoCommand || contains(said, "No such file")
        || contains(said, "not found")) {
        fail(fmt::format("the host cannot find \"{}\"{}; install ckptview-cli there, on the PATH of a shell "
                         "without a terminal",
                 m_launch.remoteCommand, said),
            Remedy::SetRemoteCommand);
    } else {
        fail(fmt::format("\"{}\" ended there with status {} and without an answer{}", m_launch.remoteCommand,
                 *status, said),
            Remedy::SetRemoteCommand);
    }
}

/// Silence is counted in waits and not by the clock, so that a process that was stopped does not blame the
/// host.
Frame SshConnection::nextFrameOf(std::uint32_t id)
{
    constexpr int kWaitsInLimit = 4;
    std::unique_lock lock(m_mutex);
    auto& inbox = m_inboxes[id];
    std::uint64_t heardBytes = m_heardBytes;
    int silences = 0;
    while (!m_arrived.wait_for(lock, currentStopToken(), stallLimit() / kWaitsInLimit,
        [&] { return m_failure || !inbox.empty(); })) {
        throwIfCancelled();
        // Logging in has no limit where it may be waiting for a person, or in a scheduler's queue.
        const bool mayWait = !m_isGreeted && (m_launch.isAttended || !m_messages.isEmpty());
        silences = std::exchange(heardBytes, m_heardBytes) != heardBytes || mayWait ? 0 : silences + 1;
        if (silences == kWaitsInLimit * (m_isGreeted ? 1 : 2)) {
            fail(fmt::format("{} for {:g} s",
                m_isGreeted ? "the host has not answered" : "logging in has got nowhere",
                stallLimit().count() * silences / kWaitsInLimit));
        } else if (m_isGreeted && silences > 0) {
            post({Frame::Kind::Ping});
        }
    }
    if (inbox.empty()) {
        throw Error(*m_failure);
    }
    auto frame = std::move(inbox.front());
    inbox.pop_front();
    return frame;
}

std::string SshConnection::call(std::string payload, const Host::OnNews& onNews)
{
    std::unique_lock lock(m_mutex);
    const auto id = ++m_lastId;
    post({Frame::Kind::Call, id, std::move(payload)});
    m_inboxes[id];
    lock.unlock();
    Frame frame;
    try {
        for (frame = nextFrameOf(id); frame.kind == Frame::Kind::News && onNews; frame = nextFrameOf(id)) {
            throwIfCancelled();
            if (auto hint = onNews({frame.payload, m_launch.root}); !hint.empty()) {
                const std::scoped_lock hinting(m_mutex);
                post({Frame::Kind::Hint, id, std::move(hint)});
            }
        }
    } catch (...) {
        lock.lock();
        m_inboxes.erase(id);
        post({Frame::Kind::Cancel, id});
        if (!m_isGreeted && m_inboxes.empty()) {
            fail("logging in was cancelled");
        }
        throw;
    }
    lock.lock();
    m_inboxes.erase(id);
    lock.unlock();
    if (frame.kind == Frame::Kind::Failure) {
        throwFailure({frame.payload, m_launch.root});
    }
    if (frame.kind != Frame::Kind::Answer) {
        throwGarbled();
    }
    return std::move(frame.payload);
}

} // namespace ckptview
