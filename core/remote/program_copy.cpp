#include "core/remote/program_copy.h"

#include "core/io/byte_cursor.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/file_source.h"
#include "core/io/text.h"
#include "core/remote/exchange.h"
#include "core/remote/frames.h"
#include "core/remote/hosts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <system_error>
#include <utility>

namespace ckptview {
namespace {

struct Machine {
    std::string_view name;
    std::uint16_t elfNumber;
};

constexpr std::array<Machine, 2> kMachines{{{"x86_64", 62}, {"aarch64", 183}}};

/// Machines of several kinds may share one home folder.
constexpr std::string_view kFindingTheCopy =
    R"(p="${XDG_CACHE_HOME:-$HOME/.cache}/ckptview/hosts/)" CKPTVIEW_VERSION
    R"sh(/ckptview-cli-$(uname -m)"; )sh";

/// It tells us of each step in a line "ckptview-copy WORD ...", and ends at the first that fails.
constexpr std::string_view kCopying =
    R"(LC_ALL=C; export LC_ALL; set -f; umask 077; t="$p.$$.part"; tell() { echo ckptview-copy "$@"; }; )"
    // It waits for the user's consent, which comes as the size.
    R"(echo; tell system $(uname -sm); tell place "$p"; read size || exit; )"
    R"(tidy() { rm -f "$t"; }; trap tidy EXIT; trap exit HUP PIPE TERM; )"
    R"(mkdir -p "${p%/*}" && true >"$t" || exit; )"
    // ssh buffers megabytes, so only this shows that a slow line still moves. It ends with the file.
    R"(while sleep 1 && n=$(wc -c <"$t"); do tell has $n; done 2>/dev/null & )"
    R"(head -c "$size" >"$t" && test $(wc -c <"$t") = "$size" && chmod 700 "$t" || exit; )"
    R"(said=$("$t" serve </dev/null 2>&1); tell ran $? $said; )"
    R"(read keep && mv -f "$t" "$p" && tell kept it)";

/// The login shell may be csh or fish. They read this as sh does, if the script is one line of under a
/// thousand characters, without a single quote, backslash or exclamation mark.
std::string inPosixShell(std::string_view script)
{
    return fmt::format("sh -c '{}{}' sh", kFindingTheCopy, script);
}

void checkProgram(const std::string& machine, const ByteSource& file)
{
    // An ELF header: the magic, 2 for 64 bits, 1 for little-endian; at byte 18, the machine.
    const auto header = file.head(20);
    if (header.size() < 20 || !header.starts_with("\177ELF")) {
        throw Error("this is no program for Linux; a wheel or an archive must be unpacked first");
    }
    const auto found = std::ranges::find(kMachines, loadAt<std::uint16_t>(header, 18), &Machine::elfNumber);
    const auto own =
        found == kMachines.end() || header[4] != 2 || header[5] != 1 ? "another processor" : found->name;
    if (own != machine) {
        throw Error(fmt::format("this program is for {}, and the host is {}", own, machine));
    }
    if (file.size() > std::uint64_t{2} << 30) {
        throw Error("this program is too large to be ckptview-cli");
    }
}

} // namespace

std::string usualRemoteCommand()
{
    return inPosixShell(R"(test -x "$p" && exec "$p" "$@"; exec ckptview-cli "$@")");
}

std::string readProgramFor(const std::string& machine, const std::string& path)
{
    try {
        const auto file = FileSource::open(path);
        checkProgram(machine, *file);
        // A build with debugging information is larger than any header may be.
        constexpr std::uint64_t kMostProgramBytes = 1'000'000'000;
        std::string bytes(file->size() <= kMostProgramBytes ? file->size() : 0, '\0');
        file->read(0, std::as_writable_bytes(std::span(bytes)));
        file->verifyUnchanged();
        // It is about to be run there, so it should not be just any program.
        if (!contains(bytes, kGreetingStart)) {
            throw Error("this program is not ckptview-cli " CKPTVIEW_VERSION);
        }
        return bytes;
    } catch (const Error& error) {
        throw error.at(path);
    }
}

ProgramCopy::ProgramCopy(const std::string& host)
    : m_launch(sshLaunchOf(host, inPosixShell(kCopying)))
    , m_ssh(m_launch.words, m_launch.environment)
{
    try {
        m_collector = std::jthread([this] {
            forEachLineOf(m_ssh, ChildProcess::Stream::Errors, [this](const std::string& line) {
                const std::scoped_lock lock(m_mutex);
                m_messages.add(line);
            });
        });
        m_listener = std::jthread([this] { listen(); });
    } catch (const std::system_error&) {
        fail("there is no thread for the connection");
    }
}

ProgramCopy::~ProgramCopy()
{
    m_ssh.hangUp();
}

void ProgramCopy::listen()
{
    forEachLineOf(m_ssh, ChildProcess::Stream::Output, [this](const std::string& line) {
        for (const std::string word : {"system", "place", "has", "ran", "kept"}) {
            if (const auto start = "ckptview-copy " + word + " "; line.starts_with(start)) {
                const std::scoped_lock lock(m_mutex);
                m_told[word] = line.substr(start.size());
                ++m_toldLines;
                m_heard.notify_all();
            }
        }
    });
    const std::scoped_lock lock(m_mutex);
    m_hasEnded = true;
    m_heard.notify_all();
}

void ProgramCopy::fail(const std::string& cause)
{
    m_ssh.hangUp();
    throw Error(ErrorKind::Unreachable, m_launch.root, cause);
}

std::string ProgramCopy::await(const std::string& word, const std::function<void(std::uint64_t)>& onProgress)
{
    // The host speaks once a second.
    const auto limit = stallLimit() * 2 + std::chrono::seconds(1);
    std::unique_lock lock(m_mutex);
    while (!m_told.contains(word) && !m_hasEnded) {
        const bool hasNews = m_heard.wait_for(lock, currentStopToken(), limit,
            [this, before = m_toldLines] { return m_hasEnded || m_toldLines != before; });
        throwIfCancelled();
        const bool isLoggingIn = m_toldLines == 0;
        if (!hasNews && !(isLoggingIn && (m_launch.isAttended || !m_messages.isEmpty()))) {
            fail(fmt::format("{} for {:g} s",
                isLoggingIn ? "logging in has got nowhere" : "the host has not answered", limit.count()));
        }
        if (onProgress && m_told.contains("has")) {
            onProgress(parseUnsigned(m_told["has"]).value_or(0));
        }
    }
    if (!m_told.contains(word)) {
        lock.unlock();
        explainEnd();
    }
    return m_told[word];
}

void ProgramCopy::explainEnd()
{
    const auto status = m_ssh.finish(true);
    m_ssh.hangUp();
    m_collector = {};
    const auto said = m_messages.asAside();
    if (status.value_or(kSshFailed) == kSshFailed) {
        fail((m_told.empty() ? "ssh could not connect" : "the connection was lost") + said);
    }
    if (m_told.empty()) {
        fail("the host has no POSIX shell for us, and there are programs only for Linux" + said);
    }
    const bool isFull = contains(said, "No space left") || containsFolded(said, "quota exceeded");
    fail(fmt::format("{} {}{}; nothing was kept. XDG_CACHE_HOME on the host chooses another folder",
        isFull ? "there is no room in" : "the program cannot be written to", m_folder, said));
}

HostSystem ProgramCopy::system()
{
    const auto destination = await("place");
    std::unique_lock lock(m_mutex);
    const auto name = m_told["system"];
    m_messages = {};
    lock.unlock();
    const std::string machine(lastPart(name, ' '));
    if (!name.starts_with("Linux ") || std::ranges::count(kMachines, machine, &Machine::name) == 0) {
        fail(fmt::format(
            "the host runs {}, and there are programs only for Linux on x86_64 and aarch64; install or "
            "build ckptview-cli there",
            name.empty() ? "an unknown system" : name));
    }
    m_folder = beforeLast(destination, '/');
    return {machine, destination};
}

void ProgramCopy::send(std::string program, const std::function<void(std::uint64_t)>& onProgress)
{
    throwIfCancelled();
    m_sender = std::jthread([this, bytes = std::move(program)] {
        if (m_ssh.write(fmt::format("{}\n", bytes.size()))) {
            m_ssh.write(bytes);
        }
    });
    // Its exit status, and what it said.
    const auto trial = await("ran", onProgress);
    const auto said = trial.substr(std::min(trial.find(' '), trial.size() - 1) + 1);
    if (trial.starts_with("126 ") && contains(said, "Permission denied")) {
        fail(fmt::format(
            "no program may run from {}, whose disk is probably mounted with noexec; nothing was kept. "
            "XDG_CACHE_HOME on the host chooses another folder",
            m_folder));
    }
    if (const auto words = split(trial, ' '); !trial.starts_with("0 " + std::string(kGreetingStart))) {
        fail(fmt::format("the program does not run there, and ended with status {}{}; nothing was kept",
            words[0], said.empty() ? "" : " (" + said + ")"));
    } else if (said != trimmed(greeting())) {
        fail(fmt::format("the program is ckptview-cli {} with protocol {}, and " CKPTVIEW_VERSION
                         " with protocol {} is needed; nothing was kept",
            words.back(), words[2], kProtocolVersion));
    }
    throwIfCancelled();
    m_ssh.write("keep\n");
    await("kept");
}

} // namespace ckptview
