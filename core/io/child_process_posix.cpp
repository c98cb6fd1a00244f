#include "core/io/child_process.h"
#include "core/io/descriptor.h"
#include "core/io/error.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <functional>
#include <thread>

#ifdef __APPLE__
extern char** environ;
#endif

namespace ckptview {

namespace {

std::size_t readSome(int descriptor, std::span<char> out)
{
    for (;;) {
        if (const auto count = ::read(descriptor, out.data(), out.size()); count >= 0 || errno != EINTR) {
            return count < 0 ? 0 : static_cast<std::size_t>(count);
        }
    }
}

bool writeAll(std::string_view bytes, const std::function<ssize_t(std::string_view)>& writeSome)
{
    while (!bytes.empty()) {
        const auto count = writeSome(bytes);
        if (count < 0 && errno != EINTR) {
            return false;
        }
        bytes.remove_prefix(count < 0 ? 0 : static_cast<std::size_t>(count));
    }
    return true;
}

std::vector<char*> pointersTo(std::vector<std::string>& texts)
{
    std::vector<char*> pointers;
    for (auto& text : texts) {
        pointers.push_back(text.data());
    }
    pointers.push_back(nullptr);
    return pointers;
}

std::vector<std::string> environmentWith(const std::vector<std::string>& added)
{
    auto all = added;
    for (char** each = environ; *each != nullptr; ++each) {
        const std::string_view name(*each, std::string_view(*each).find('=') + 1);
        if (std::ranges::none_of(added, [&](const std::string& own) { return own.starts_with(name); })) {
            all.emplace_back(*each);
        }
    }
    return all;
}

} // namespace

struct ChildProcess::Handles {
    /// Sockets, since a thread that waits on a pipe cannot be woken, and writing to one raises a signal.
    std::vector<Descriptor> streams;
    pid_t process = 0;
    std::optional<int> status;
};

ChildProcess::ChildProcess(const std::vector<std::string>& words, const std::vector<std::string>& environment)
    : m_handles(std::make_unique<Handles>())
{
    const auto failure = "cannot start " + words.at(0);
    std::vector<Descriptor> theirs;
    while (theirs.size() < 3) {
        std::array<int, 2> ends{};
        if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) {
            throwSystemError(failure);
        }
        m_handles->streams.emplace_back(ends[0], words[0]);
        theirs.emplace_back(ends[1], words[0]);
        ::fcntl(ends[0], F_SETFD, FD_CLOEXEC);
        ::fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    }
    auto arguments = words;
    auto variables = environmentWith(environment);
    posix_spawn_file_actions_t actions{};
    ::posix_spawn_file_actions_init(&actions);
    for (int number = 0; const auto& end : theirs) {
        ::posix_spawn_file_actions_adddup2(&actions, end.number(), number++);
    }
    const int code = ::posix_spawnp(&m_handles->process, words[0].c_str(), &actions, nullptr,
        pointersTo(arguments).data(), pointersTo(variables).data());
    ::posix_spawn_file_actions_destroy(&actions);
    if (code != 0) {
        throwSystemError(failure, code);
    }
}

ChildProcess::~ChildProcess()
{
    hangUp();
    finish();
}

std::size_t ChildProcess::read(Stream stream, std::span<char> out) const
{
    return readSome(m_handles->streams[stream == Stream::Output ? 1 : 2].number(), out);
}

bool ChildProcess::write(std::string_view bytes) const
{
    return writeAll(bytes, [&](std::string_view rest) {
        return ::send(m_handles->streams[0].number(), rest.data(), rest.size(), MSG_NOSIGNAL);
    });
}

void ChildProcess::hangUp() const
{
    for (const auto& stream : m_handles->streams) {
        ::shutdown(stream.number(), SHUT_RDWR);
    }
}

std::optional<int> ChildProcess::finish(bool isPatient)
{
    constexpr int kTriesAtEachStage = 250;
    for (int tries = isPatient ? 0 : kTriesAtEachStage; m_handles->process != 0; ++tries) {
        int status = 0;
        if (const auto ended = ::waitpid(m_handles->process, &status, WNOHANG); ended != 0) {
            m_handles->process = 0;
            m_handles->status =
                ended > 0 && WIFEXITED(status) ? std::optional(WEXITSTATUS(status)) : std::nullopt;
            break;
        }
        // Asked first, so that ssh can put the terminal right if it is waiting for a password.
        if (tries == kTriesAtEachStage || tries == 2 * kTriesAtEachStage) {
            ::kill(m_handles->process, tries == kTriesAtEachStage ? SIGTERM : SIGKILL);
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    return m_handles->status;
}

std::size_t readStandardInput(std::span<char> out)
{
    return readSome(STDIN_FILENO, out);
}

bool writeStandardOutput(std::string_view bytes)
{
    return writeAll(
        bytes, [](std::string_view rest) { return ::write(STDOUT_FILENO, rest.data(), rest.size()); });
}

} // namespace ckptview
