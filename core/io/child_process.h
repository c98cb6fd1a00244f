#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// Another program, with its three standard streams in our hands. No shell sees its arguments.
class ChildProcess {
public:
    enum class Stream : std::uint8_t { Output, Errors };

    /// `words` starts with the program, which is looked for on the PATH. `environment` holds NAME=value, and
    /// is added to ours.
    ChildProcess(const std::vector<std::string>& words, const std::vector<std::string>& environment);
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;
    ~ChildProcess();

    /// Waits for some bytes, and returns how many; 0 at the end. One thread for each stream.
    std::size_t read(Stream stream, std::span<char> out) const;
    /// Waits until all is taken. False if the program reads no more.
    bool write(std::string_view bytes) const;
    /// From any thread: makes write() return, and read() once it has given what was written so far.
    void hangUp() const;
    /// Ends it; if `isPatient`, only after a moment in which it may end by itself. Returns its exit status,
    /// unless it was killed.
    std::optional<int> finish(bool isPatient = false);

private:
    struct Handles;
    std::unique_ptr<Handles> m_handles;
};

/// Our own standard input and output as bytes, unbuffered, for the other end of such a pair. They behave as
/// ChildProcess::read and write.
std::size_t readStandardInput(std::span<char> out);
bool writeStandardOutput(std::string_view bytes);

} // namespace ckptview
