#include "core/remote/ssh_launch.h"

#include "core/io/text.h"

#include <array>
#include <span>
#include <utility>

namespace ckptview {

void forEachLineOf(
    const ChildProcess& ssh, ChildProcess::Stream stream, const std::function<void(const std::string&)>& take)
{
    constexpr std::size_t kLongestLineBytes = 400;
    std::string line;
    const auto endLine = [&] {
        if (const auto shown = printable(trimmed(std::exchange(line, {}))); !shown.empty()) {
            take(shown);
        }
    };
    std::array<char, 1024> piece{};
    while (const auto count = ssh.read(stream, piece)) {
        for (const char each : std::span(piece).first(count)) {
            if (each == '\n') {
                endLine();
            } else if (line.size() < kLongestLineBytes) {
                line += each;
            }
        }
    }
    endLine();
}

void SshMessages::add(const std::string& line)
{
    constexpr std::size_t kLinesKept = 6;
    m_lines.push_back(line);
    if (m_lines.size() > kLinesKept) {
        m_lines.erase(m_lines.begin());
    }
}

std::string SshMessages::asAside() const
{
    return m_lines.empty() ? "" : " (" + joined(m_lines, " ") + ")";
}

} // namespace ckptview
