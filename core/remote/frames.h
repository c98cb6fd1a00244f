#pragma once

#include "core/io/wire.h"

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace ckptview {

/// Raise it with any change to the frames, or to what an errand takes, gives or means.
constexpr unsigned kProtocolVersion = 1;

constexpr std::string_view kGreetingStart = "ckptview-serve ";

/// The line with which the host begins. What comes before it is the chatter of login scripts.
std::string greeting();

struct Greeting {
    std::uint64_t protocol = 0;
    std::string version;
};

/// After the greeting, both ends send only these.
struct Frame {
    enum class Kind : std::uint8_t {
        /// To the host: its address as we spell it, once; an errand's name and arguments; a hint for that;
        /// its end.
        Root,
        Call,
        Hint,
        Cancel,
        /// The host sends it back, which shows that both are there.
        Ping,
        /// From the host: any number of the first, and then one of the others.
        News,
        Answer,
        Failure,
    };

    Kind kind = Kind::Ping;
    /// The errand that it belongs to.
    std::uint32_t id = 0;
    std::string payload;
};

/// Throws if the payload is more than the other end takes.
std::string bytesOf(const Frame& frame);

/// Cuts a stream into frames. Throws as WireReader does.
class FrameReader {
public:
    /// `read` waits for some bytes, and gives none at the end.
    explicit FrameReader(std::function<std::size_t(std::span<char>)> read)
        : m_read(std::move(read))
    {
    }

    /// These give nothing if the stream ends first.
    std::optional<Greeting> nextGreeting();
    std::optional<Frame> next();

private:
    bool fillTo(std::size_t sizeBytes);

    std::function<std::size_t(std::span<char>)> m_read;
    std::string m_buffer;
};

/// The payload of a Failure, for the exception that is being handled.
std::string currentFailure();
/// Throws the same again, as the same type.
[[noreturn]] void throwFailure(WireReader payload);

} // namespace ckptview
