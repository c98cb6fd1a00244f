#include "core/io/byte_source.h"

#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace ckptview {
namespace {

void requireInside(std::uint64_t offset, std::uint64_t length, std::uint64_t size)
{
    if (offset > size || length > size - offset) {
        throw TruncatedError(offset,
            fmt::format("{} should follow, but the data ends at byte {}: it is truncated or damaged",
                counted(length, "byte"), size));
    }
}

class MemorySource final : public ByteSource {
public:
    explicit MemorySource(std::string bytes)
        : m_bytes(std::move(bytes))
    {
    }
    std::uint64_t size() const override { return m_bytes.size(); }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        std::memcpy(out.data(), m_bytes.data() + offset, out.size());
    }

    std::string m_bytes;
};

class ZeroSource final : public ByteSource {
public:
    explicit ZeroSource(std::uint64_t sizeBytes)
        : m_size(sizeBytes)
    {
    }
    std::uint64_t size() const override { return m_size; }

private:
    void readInside(std::uint64_t /*offset*/, std::span<std::byte> out) const override
    {
        std::ranges::fill(out, std::byte{});
    }

    std::uint64_t m_size;
};

class RangeSource final : public ByteSource {
public:
    RangeSource(SourcePtr parent, std::uint64_t offset, std::uint64_t length)
        : m_parent(std::move(parent))
        , m_offset(offset)
        , m_length(length)
    {
    }
    std::uint64_t size() const override { return m_length; }
    void prefetch(std::span<const ByteRange> ranges) const override
    {
        std::vector<ByteRange> shifted(ranges.begin(), ranges.end());
        for (auto& range : shifted) {
            range.offset += m_offset;
        }
        m_parent->prefetch(shifted);
    }
    std::string contentKey() const override
    {
        const auto key = m_parent->contentKey();
        return key.empty() ? key : fmt::format("{} {}+{}", key, m_offset, m_length);
    }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        m_parent->read(m_offset + offset, out);
    }

    SourcePtr m_parent;
    std::uint64_t m_offset;
    std::uint64_t m_length;
};

class JoinedSource final : public ByteSource {
public:
    explicit JoinedSource(std::vector<SourcePtr> parts)
        : m_parts(std::move(parts))
    {
        for (const auto& part : m_parts) {
            m_starts.push_back(checkedSum(m_starts.back(), part->size()));
        }
    }
    std::uint64_t size() const override { return m_starts.back(); }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        auto part =
            static_cast<std::size_t>(std::ranges::upper_bound(m_starts, offset) - m_starts.begin() - 1);
        for (; !out.empty(); ++part) {
            const auto length = std::min<std::uint64_t>(out.size(), m_starts[part + 1] - offset);
            m_parts[part]->read(offset - m_starts[part], out.first(length));
            out = out.subspan(length);
            offset += length;
        }
    }

    std::vector<SourcePtr> m_parts;
    std::vector<std::uint64_t> m_starts{0};
};

} // namespace

void ByteSource::read(std::uint64_t offset, std::span<std::byte> out) const
{
    requireInside(offset, out.size(), size());
    if (!out.empty()) {
        readInside(offset, out);
    }
}

std::string ByteSource::readString(std::uint64_t offset, std::uint64_t length) const
{
    requireInside(offset, length, size());
    limits::require(length, limits::kHeaderBytes, "the size in bytes of a header or string");
    // Touched only as the bytes arrive, because a compressed entry only claims its size.
    constexpr std::uint64_t kStepBytes = 4 << 20;
    std::string text;
    text.reserve(length);
    while (text.size() < length) {
        const auto done = text.size();
        text.resize(std::min(length, done + kStepBytes));
        read(offset + done, std::as_writable_bytes(std::span(text)).subspan(done));
    }
    return text;
}

std::string ByteSource::head(std::uint64_t length) const
{
    return readString(0, std::min(length, size()));
}

std::string ByteSource::whole() const
{
    return readString(0, size());
}

SourcePtr memorySource(std::string bytes)
{
    return std::make_shared<MemorySource>(std::move(bytes));
}

SourcePtr zeroSource(std::uint64_t sizeBytes)
{
    return std::make_shared<ZeroSource>(sizeBytes);
}

SourcePtr sliceOf(SourcePtr parent, std::uint64_t offset, std::uint64_t length)
{
    requireInside(offset, length, parent->size());
    return std::make_shared<RangeSource>(std::move(parent), offset, length);
}

SourcePtr joinedSource(std::vector<SourcePtr> parts)
{
    return parts.size() == 1 ? parts.front() : std::make_shared<JoinedSource>(std::move(parts));
}

} // namespace ckptview
