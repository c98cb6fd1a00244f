#pragma once

#include "core/io/byte_source.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string_view>

namespace ckptview {

/// Reads a source from front to back through a buffer. Throws TruncatedError rather than pass the end.
class ByteCursor {
public:
    explicit ByteCursor(const ByteSource& source, std::uint64_t offset = 0)
        : m_source(&source)
        , m_size(source.size())
    {
        skip(offset);
    }

    std::uint64_t offset() const { return m_offset; }
    std::uint64_t remainingBytes() const { return m_size - m_offset; }
    bool atEnd() const { return m_offset == m_size; }
    void setBigEndian(bool bigEndian) { m_bigEndian = bigEndian; }

    template <class T>
    T read()
    {
        std::array<std::byte, sizeof(T)> bytes{};
        std::memcpy(bytes.data(), take(sizeof(T)), sizeof(T));
        if (m_bigEndian) {
            std::ranges::reverse(bytes);
        }
        return std::bit_cast<T>(bytes);
    }

    std::string readString(std::uint64_t length);
    /// Up to the next line feed, which is consumed and left out.
    std::string readLine();
    std::uint64_t readVarint();
    void skip(std::uint64_t length);
    void seek(std::uint64_t offset);

private:
    const std::byte* take(std::size_t length)
    {
        if (m_offset < m_bufferStart || m_offset + length > m_bufferStart + m_buffer.size()) {
            refill(length);
        }
        const auto* bytes = m_buffer.data() + (m_offset - m_bufferStart);
        m_offset += length;
        return bytes;
    }
    void refill(std::size_t length);
    void requireRemaining(std::uint64_t length) const;

    const ByteSource* m_source;
    std::uint64_t m_size;
    std::uint64_t m_offset = 0;
    std::uint64_t m_bufferStart = 0;
    std::vector<std::byte> m_buffer;
    bool m_bigEndian = false;
};

static_assert(std::endian::native == std::endian::little, "the readers assume a little-endian host");

/// The little-endian number at `offset`, which the caller has checked.
template <class T>
T loadAt(std::string_view bytes, std::size_t offset)
{
    T value{};
    std::memcpy(&value, bytes.data() + offset, sizeof(T));
    return value;
}

template <class T>
void appendLittleEndian(std::string& bytes, T value)
{
    bytes.append(std::bit_cast<std::array<char, sizeof(T)>>(value).data(), sizeof(T));
}

} // namespace ckptview
