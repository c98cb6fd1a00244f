#include "core/io/byte_cursor.h"

#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

namespace ckptview {
namespace {
constexpr std::size_t kFirstReadBytes = 1024;
constexpr std::size_t kLargestReadBytes = 64 << 10;
} // namespace

void ByteCursor::requireRemaining(std::uint64_t length) const
{
    if (length > remainingBytes()) {
        throw TruncatedError(m_offset,
            fmt::format("{} should follow, but the data ends after {}: it is truncated or damaged",
                counted(length, "byte"), withCommas(remainingBytes())));
    }
}

void ByteCursor::refill(std::size_t length)
{
    requireRemaining(length);
    throwIfCancelled();
    // Read ahead while the caller goes straight on, but not after it jumped over tensor data.
    const bool sequential = m_offset >= m_bufferStart && m_offset <= m_bufferStart + m_buffer.size();
    const auto wanted =
        sequential ? std::clamp(2 * m_buffer.size(), kFirstReadBytes, kLargestReadBytes) : kFirstReadBytes;
    auto buffer = std::move(m_buffer); // So that a failed read leaves no stale bytes.
    m_buffer.clear();
    buffer.resize(std::min<std::uint64_t>(std::max(length, wanted), remainingBytes()));
    m_source->read(m_offset, buffer);
    m_buffer = std::move(buffer);
    m_bufferStart = m_offset;
}

std::string ByteCursor::readString(std::uint64_t length)
{
    requireRemaining(length);
    if (length == 0) {
        return {};
    }
    if (length <= kLargestReadBytes) {
        return {reinterpret_cast<const char*>(take(length)), length};
    }
    auto text = m_source->readString(m_offset, length);
    m_offset += length;
    return text;
}

std::string ByteCursor::readLine()
{
    std::string line;
    for (auto c = read<char>(); c != '\n'; c = read<char>()) {
        line += c;
        limits::require(line.size(), limits::kHeaderBytes, "the length of a line");
    }
    return line;
}

std::uint64_t ByteCursor::readVarint()
{
    std::uint64_t value = 0;
    for (int shift = 0; shift < 70; shift += 7) {
        const auto byte = read<std::uint8_t>();
        value |= std::uint64_t{byte & 0x7fU} << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    throw FormatError(m_offset, "a varint is longer than 10 bytes");
}

void ByteCursor::skip(std::uint64_t length)
{
    requireRemaining(length);
    m_offset += length;
}

void ByteCursor::seek(std::uint64_t offset)
{
    m_offset = 0;
    skip(offset);
}

} // namespace ckptview
