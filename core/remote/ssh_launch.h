#pragma once

#include "core/io/child_process.h"

#include <functional>
#include <string>
#include <vector>

namespace ckptview {

/// How to reach one host.
struct SshLaunch {
    std::string root;
    /// The whole command, from "ssh" on.
    std::vector<std::string> words;
    std::vector<std::string> environment;
    /// What ssh starts there, for messages.
    std::string remoteCommand;
    /// Whether someone can answer ssh's questions, and may take any time over that.
    bool isAttended = false;
    /// Gets each line that ssh and the scheduler say until the program answers.
    std::function<void(const std::string&)> onMessage;
};

/// ssh's own exit status. Any other is the remote command's.
constexpr int kSshFailed = 255;

/// Gives each line that holds something, printable and cut short, until the stream ends.
void forEachLineOf(const ChildProcess& ssh, ChildProcess::Stream stream,
    const std::function<void(const std::string&)>& take);

/// The last few lines that ssh or the host said.
class SshMessages {
public:
    void add(const std::string& line);
    bool isEmpty() const { return m_lines.empty(); }
    /// In brackets after a space, or "".
    std::string asAside() const;

private:
    std::vector<std::string> m_lines;
};

} // namespace ckptview
