#include "core/remote/frames.h"

#include "core/io/byte_cursor.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <array>
#include <string_view>

namespace ckptview {

namespace {

constexpr std::size_t kMostChatterBytes = 1 << 20;
/// The payload's length, the id and the kind.
constexpr std::size_t kFrameHeadBytes = 9;
constexpr std::size_t kMostPayloadBytes = 512 << 20;

enum class FailureType : std::uint8_t { Plain, Format, Changed };

[[noreturn]] void throwNoFrame(std::string_view bytes)
{
    if (contains(bytes, "\n" + std::string(kGreetingStart)) || bytes.starts_with(kGreetingStart)) {
        throw Error(ErrorKind::Unreachable, {},
            "the remote command started ckptview-cli more than once; a job must have one task, as with srun "
            "-n1");
    }
    throwGarbled();
}

} // namespace

std::string greeting()
{
    return fmt::format("\n{}{} " CKPTVIEW_VERSION "\n", kGreetingStart, kProtocolVersion);
}

std::string bytesOf(const Frame& frame)
{
    if (frame.payload.size() > kMostPayloadBytes) {
        throw Error(ErrorKind::Shortage, {}, "the result is too large to send");
    }
    std::string bytes;
    bytes.reserve(kFrameHeadBytes + frame.payload.size() + 1);
    appendLittleEndian(bytes, static_cast<std::uint32_t>(frame.payload.size()));
    appendLittleEndian(bytes, frame.id);
    appendLittleEndian(bytes, frame.kind);
    // A scheduler passes a job's output on line by line.
    bytes.append(frame.payload).push_back('\n');
    return bytes;
}

bool FrameReader::fillTo(std::size_t sizeBytes)
{
    // Memory follows what arrives, not what a length claims.
    std::array<char, 32 << 10> piece; // NOLINT(cppcoreguidelines-pro-type-member-init)
    while (m_buffer.size() < sizeBytes) {
        const auto count = m_read(piece);
        if (count == 0) {
            return false;
        }
        m_buffer.append(piece.data(), count);
    }
    return true;
}

std::optional<Greeting> FrameReader::nextGreeting()
{
    for (std::size_t start = 0, end = 0; end < kMostChatterBytes; ++end) {
        if (!fillTo(end + 1)) {
            return std::nullopt;
        }
        if (m_buffer[end] != '\n') {
            continue;
        }
        const auto line = std::string_view(m_buffer).substr(start, end - start);
        start = end + 1;
        if (const auto words = split(line, ' '); line.starts_with(kGreetingStart) && words.size() >= 3) {
            Greeting found{parseUnsigned(words[1]).value_or(0), printable(words[2].substr(0, 40))};
            m_buffer.erase(0, start);
            return found;
        }
    }
    throwGarbled();
}

std::optional<Frame> FrameReader::next()
{
    if (!fillTo(kFrameHeadBytes)) {
        return std::nullopt;
    }
    const std::size_t length = loadAt<std::uint32_t>(m_buffer, 0);
    Frame frame{loadAt<Frame::Kind>(m_buffer, 8), loadAt<std::uint32_t>(m_buffer, 4)};
    if (length > kMostPayloadBytes || frame.kind > Frame::Kind::Failure) {
        throwNoFrame(m_buffer);
    }
    if (!fillTo(kFrameHeadBytes + length + 1)) {
        return std::nullopt;
    }
    if (m_buffer[kFrameHeadBytes + length] != '\n') {
        throwNoFrame(m_buffer);
    }
    frame.payload = m_buffer.substr(kFrameHeadBytes, length);
    m_buffer.erase(0, kFrameHeadBytes + length + 1);
    return frame;
}

std::string currentFailure()
{
    const auto describe = [](FailureType type, const Error& error) {
        return toWire(type, error.kind(), error.remedy(), error.location(), error.cause());
    };
    try {
        throw;
    } catch (const FormatError& error) {
        return describe(FailureType::Format, error);
    } catch (const FileChangedError& error) {
        return describe(FailureType::Changed, error);
    } catch (const Error& error) {
        return describe(FailureType::Plain, error);
    } catch (const std::bad_alloc&) {
        return describe(FailureType::Plain, {ErrorKind::Shortage, {}, "the host's memory limit was reached"});
    } catch (const std::exception& error) {
        return describe(
            FailureType::Plain, {ErrorKind::Unreachable, {}, std::string("on the host: ") + error.what()});
    }
}

void throwFailure(WireReader payload)
{
    const auto take = [&]<class Enum>(Enum last) {
        return static_cast<Enum>(payload.number(static_cast<std::uint64_t>(last)));
    };
    const auto type = take(FailureType::Changed);
    const auto kind = take(ErrorKind::Unreachable);
    const auto remedy = take(Remedy::SetRemoteCommand);
    const std::string location(payload.text());
    const std::string cause(payload.text());
    switch (type) {
    case FailureType::Format:
        throw kind == ErrorKind::Truncated ? FormatError(kind, cause) : FormatError(cause, remedy);
    case FailureType::Changed: throw FileChangedError(cause);
    case FailureType::Plain: break;
    }
    throw Error(kind, location, cause, remedy);
}

} // namespace ckptview
