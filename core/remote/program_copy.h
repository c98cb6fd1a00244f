#pragma once

#include "core/remote/ssh_launch.h"

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

namespace ckptview {

struct HostSystem {
    /// As `uname -m` says it: "x86_64" or "aarch64".
    std::string machine;
    /// Where on the host the copy goes.
    std::string destination;
};

/// For the host's login shell: starts the copy of this version if there is one, and else ckptview-cli from
/// the PATH, with the words that are appended.
std::string usualRemoteCommand();

/// The bytes of a local file. Throws Error unless it is ckptview-cli for Linux on that machine.
std::string readProgramFor(const std::string& machine, const std::string& path);

/// One login that puts ckptview-cli into the user's cache folder on a host, whole or not at all. Nothing is
/// written before send(). Every call waits, the destructor too; they throw Error or Cancelled, after which
/// the login is of no more use.
class ProgramCopy {
public:
    explicit ProgramCopy(const std::string& host);
    ProgramCopy(const ProgramCopy&) = delete;
    ProgramCopy& operator=(const ProgramCopy&) = delete;
    ~ProgramCopy();

    /// Throws for a system for which there is no program.
    HostSystem system();
    /// `onProgress` gets how many bytes the host has, on the calling thread.
    void send(std::string program, const std::function<void(std::uint64_t)>& onProgress);

private:
    void listen();
    /// What the script says after `word`.
    std::string await(const std::string& word, const std::function<void(std::uint64_t)>& onProgress = {});
    [[noreturn]] void explainEnd();
    [[noreturn]] void fail(const std::string& cause);

    SshLaunch m_launch;
    ChildProcess m_ssh;
    std::string m_folder;

    std::mutex m_mutex;
    std::condition_variable_any m_heard;
    std::map<std::string, std::string> m_told;
    std::uint64_t m_toldLines = 0;
    bool m_hasEnded = false;
    SshMessages m_messages;

    std::jthread m_collector;
    std::jthread m_listener;
    std::jthread m_sender;
};

} // namespace ckptview
