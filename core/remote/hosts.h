#pragma once

#include "core/io/store.h"
#include "core/remote/ssh_launch.h"

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// "user@gpu:2222" for "ssh://user@gpu:2222/runs"; "" for anything that is no ssh address. The functions
/// below name a host so.
std::string hostOf(std::string_view text);

/// What ssh starts on the host, as its shell reads it. It holds from the next login on.
void setRemoteCommand(const std::string& host, std::string command);
/// That command, or else $CKPTVIEW_REMOTE_COMMAND. With "", it is usualRemoteCommand().
std::string chosenRemoteCommand(const std::string& host);
/// NAME=value, for every ssh from now on. With SSH_ASKPASS among them, logging in may take any time.
void setSshEnvironment(std::vector<std::string> assignments);
/// The listener gets each line that ssh or a scheduler says while we log in, on another thread.
void onSshMessage(std::function<void(const std::string& host, const std::string& line)> listener);

/// Neither waits. After a connection is lost or closed, the next call that needs one logs in again.
bool isConnected(const std::string& host);
void disconnectHost(const std::string& host);

/// The one host of this name. Nothing is contacted yet.
const Host& sshHost(const std::string& host);

/// How to run a command line there, with the user's ssh and settings.
SshLaunch sshLaunchOf(const std::string& host, const std::string& commandLine);

/// The command that logs in to `host` and runs `commandLine` there. `ssh` is split as a shell would.
/// Throws Error for a name that ssh could take for anything but a host.
std::vector<std::string> sshCommandFor(
    std::string_view ssh, const std::string& host, const std::string& commandLine);

/// For "host:path" where nothing on this machine has that name, its ssh:// form.
std::optional<std::string> spelledOutAddress(const std::string& text);

} // namespace ckptview
