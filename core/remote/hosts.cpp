#include "core/remote/hosts.h"

#include "core/io/cancel.h"
#include "core/io/process.h"
#include "core/io/system.h"
#include "core/io/text.h"
#include "core/numerics/pool_wait.h"
#include "core/remote/address.h"
#include "core/remote/program_copy.h"
#include "core/remote/ssh_connection.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace ckptview {

namespace {

constexpr std::string_view kSshScheme = "ssh://";

bool isMadeOf(std::string_view name, std::string_view signs)
{
    return !name.empty() && name.front() != '-' && std::ranges::all_of(name, [&](char each) {
        return (each > 0 && std::isalnum(each) != 0) || signs.find(each) != std::string_view::npos;
    });
}

struct Destination {
    std::string login;
    std::string port;
};

/// ssh's config may hand the names to a shell, so they hold nothing that a shell reads.
std::optional<Destination> destinationOf(std::string_view host)
{
    auto machine = lastPart(host, '@');
    const auto user = host.substr(0, host.size() - machine.size());
    const bool hasPort = contains(machine, ":") && !machine.ends_with(']');
    const auto port = hasPort ? lastPart(machine, ':') : "";
    machine = hasPort ? beforeLast(machine, ':') : machine;
    const bool isBracketed = machine.starts_with('[') && machine.ends_with(']');
    machine = isBracketed ? machine.substr(1, machine.size() - 2) : machine;
    if (!isMadeOf(machine, isBracketed ? ":." : "._-")
        || (!user.empty() && (user == "@" || !isMadeOf(user, "._-+@")))
        || (hasPort && parseUnsigned(port).value_or(0) - 1 >= UINT16_MAX)) {
        return std::nullopt;
    }
    return Destination{std::string(user).append(machine), std::string(port)};
}

/// Quotes and backslashes are read as by a shell, but nothing is expanded.
std::vector<std::string> shellWordsOf(std::string_view text)
{
    std::vector<std::string> words;
    bool isInWord = false;
    char quote = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char each = text[at];
        if (quote == 0 && contains(" \t\n", {&each, 1})) {
            isInWord = false;
            continue;
        }
        if (!std::exchange(isInWord, true)) {
            words.emplace_back();
        }
        if (each == '\\' && quote != '\'' && at + 1 < text.size()
            && contains(quote == 0 ? "\\\"' $" : "\\\"$", text.substr(at + 1, 1))) {
            words.back() += text[++at];
        } else if (quote == 0 ? each == '"' || each == '\'' : each == quote) {
            quote = quote == 0 ? each : '\0';
        } else {
            words.back() += each;
        }
    }
    if (quote != 0 || words.empty()) {
        throw Error(quote != 0 ? "a quote in CKPTVIEW_SSH is not closed" : "CKPTVIEW_SSH names no program");
    }
    return words;
}

class SshHost;

struct KnownHosts {
    std::mutex mutex;
    std::map<std::string, std::unique_ptr<SshHost>> hosts;
    std::map<std::string, std::string> commands;
    std::vector<std::string> environment;
    std::function<void(const std::string&, const std::string&)> listener;
    std::map<std::string, std::shared_ptr<SshConnection>> connections;

    std::string chosenCommandOf(const std::string& host)
    {
        return commands[host].empty() ? firstVariable({"CKPTVIEW_REMOTE_COMMAND"}) : commands[host];
    }

    /// Paths travel in the protocol, so the remote shell sees none.
    SshLaunch servingLaunchOf(const std::string& host)
    {
        const auto chosen = chosenCommandOf(host);
        auto launch = launchOf(host, (chosen.empty() ? usualRemoteCommand() : chosen) + " serve");
        launch.remoteCommand = chosen.empty() ? "ckptview-cli" : chosen;
        return launch;
    }

    SshLaunch launchOf(const std::string& host, const std::string& command) const
    {
        const auto ssh = firstVariable({"CKPTVIEW_SSH"});
        const bool asksInWindow = std::ranges::any_of(
            environment, [](const std::string& each) { return each.starts_with("SSH_ASKPASS="); });
        return {std::string(kSshScheme) + host, sshCommandFor(ssh.empty() ? "ssh" : ssh, host, command),
            environment, command,
            asksInWindow || standardErrorIsTerminal() || !firstVariable({"SSH_ASKPASS"}).empty(),
            [host, tell = listener](const std::string& line) {
                if (tell) {
                    tell(host, line);
                }
            }};
    }
};

KnownHosts& knownHosts();

class SshHost final : public Host {
public:
    explicit SshHost(const std::string& name)
        : Host(std::string(kSshScheme) + name)
        , m_name(name)
    {
    }

private:
    std::shared_ptr<SshConnection> connection(bool mayLogIn) const
    {
        std::shared_ptr<SshConnection> spent;
        auto& known = knownHosts();
        const std::scoped_lock lock(known.mutex);
        auto& current = known.connections[m_name];
        if (!mayLogIn && !current) {
            throw Error(ErrorKind::Unreachable, root(), "the connection was closed");
        }
        if (mayLogIn && (!current || current->isSpent())) {
            try {
                spent =
                    std::exchange(current, std::make_shared<SshConnection>(known.servingLaunchOf(m_name)));
            } catch (const Error& error) {
                throw Error(ErrorKind::Unreachable, root(), error.what());
            }
        }
        return current;
    }

    void call(const Request& request, const OnNews& onNews,
        const std::function<void(WireReader)>& onAnswer) const override
    {
        // A job that is cancelled already must not log in.
        throwIfCancelled();
        const PoolWait waiting;
        try {
            const auto answer = connection(!request.isPoll)
                                    ->call(toWire(std::string(request.name)) + request.arguments, onNews);
            onAnswer({answer, root()});
        } catch (const Error& error) {
            if (error.isOutage() && error.location().empty()) {
                throw error.at(root());
            }
            throw;
        }
    }

    std::string m_name;
};

KnownHosts& knownHosts()
{
    // Never destroyed, since checkpoints live until exit. Only ssh must not outlive us.
    static auto* const known = [] {
        std::atexit([] {
            std::unique_lock lock(knownHosts().mutex);
            const auto connections = std::exchange(knownHosts().connections, {});
            lock.unlock();
            for (const auto& [host, connection] : connections) {
                if (connection) {
                    connection->close("the program is ending");
                }
            }
        });
        return new KnownHosts;
    }();
    return *known;
}

} // namespace

std::string hostOf(std::string_view text)
{
    if (lowered(text.substr(0, kSshScheme.size())) != kSshScheme) {
        return {};
    }
    text.remove_prefix(kSshScheme.size());
    text = text.substr(0, text.find('/'));
    // A password has no place here: ssh asks for it.
    const auto user = beforeLast(text, '@');
    return std::string(user.substr(0, user.find(':'))).append(text.substr(user.size()));
}

void setRemoteCommand(const std::string& host, std::string command)
{
    const std::scoped_lock lock(knownHosts().mutex);
    knownHosts().commands[host] = std::move(command);
}

std::string chosenRemoteCommand(const std::string& host)
{
    const std::scoped_lock lock(knownHosts().mutex);
    return knownHosts().chosenCommandOf(host);
}

SshLaunch sshLaunchOf(const std::string& host, const std::string& commandLine)
{
    const std::scoped_lock lock(knownHosts().mutex);
    return knownHosts().launchOf(host, commandLine);
}

void setSshEnvironment(std::vector<std::string> assignments)
{
    const std::scoped_lock lock(knownHosts().mutex);
    knownHosts().environment = std::move(assignments);
}

void onSshMessage(std::function<void(const std::string&, const std::string&)> listener)
{
    const std::scoped_lock lock(knownHosts().mutex);
    knownHosts().listener = std::move(listener);
}

bool isConnected(const std::string& host)
{
    const std::scoped_lock lock(knownHosts().mutex);
    const auto& connection = knownHosts().connections[host];
    return connection && connection->isOpen();
}

void disconnectHost(const std::string& host)
{
    const std::scoped_lock lock(knownHosts().mutex);
    if (const auto& connection = knownHosts().connections[host]) {
        connection->close("the connection was closed");
    }
}

const Host& sshHost(const std::string& host)
{
    const std::scoped_lock lock(knownHosts().mutex);
    auto& known = knownHosts().hosts[host];
    if (!known) {
        known = std::make_unique<SshHost>(host);
    }
    return *known;
}

std::vector<std::string> sshCommandFor(
    std::string_view ssh, const std::string& host, const std::string& commandLine)
{
    const auto destination = destinationOf(host);
    if (!destination) {
        throw Error("this is no name of a host; the form is ssh://[user@]host[:port]/path");
    }
    auto words = shellWordsOf(ssh);
    // As scp does: what the user's config has for a session at the keyboard must not get in the way.
    words.insert(words.end(), {"-T", "-oRemoteCommand=none", "-oClearAllForwardings=yes"});
    if (!destination->port.empty()) {
        words.insert(words.end(), {"-p", destination->port});
    }
    words.insert(words.end(), {destination->login, (commandLine.starts_with('-') ? " " : "") + commandLine});
    return words;
}

std::optional<std::string> spelledOutAddress(const std::string& text)
{
    const auto first = text.substr(0, text.find('/'));
    const auto colon = first.find(':', contains(first, "]:") ? first.find("]:") : 0);
    if (colon == std::string::npos || hasScheme(text) || startsWithDrive(text)
        || !destinationOf(text.substr(0, colon)) || localDisk()->stat(first)) {
        return std::nullopt;
    }
    const auto path = text.substr(colon + 1);
    const auto* start = path.starts_with('/')   ? ""
        : path == "~" || path.starts_with("~/") ? "/"
        : path.empty()                          ? "/~"
                                                : "/~/";
    return std::string(kSshScheme) + text.substr(0, colon) + start + path;
}

} // namespace ckptview
