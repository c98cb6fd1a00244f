#include "core/io/inflate.h"

#include "core/io/cancel.h"
#include "core/io/decoded_source.h"
#include "core/io/error.h"
#include "core/io/file_source.h"
#include "core/io/limits.h"

#include <fmt/format.h>
#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>

namespace ckptview {
namespace {

class Inflater final : public Decoder {
public:
    Inflater(SourcePtr compressed, bool gzip)
        : m_compressed(std::move(compressed))
        , m_gzip(gzip)
    {
        if (inflateInit2(&m_stream, gzip ? MAX_WBITS + 16 : -MAX_WBITS) != Z_OK) {
            throw std::bad_alloc();
        }
    }
    ~Inflater() override { inflateEnd(&m_stream); }

    bool isFinished() const { return m_finished; }
    std::uint64_t offset() const { return m_consumed - m_stream.avail_in; }

    std::size_t produce(std::span<std::byte> out) override
    {
        m_stream.next_out = reinterpret_cast<Bytef*>(out.data());
        m_stream.avail_out = static_cast<uInt>(out.size());
        while (m_stream.avail_out > 0 && !m_finished && m_fault.empty()) {
            if (m_stream.avail_in == 0) {
                feed();
            }
            const int status = inflate(&m_stream, Z_NO_FLUSH);
            if (status == Z_BUF_ERROR) {
                break;
            }
            if (status == Z_STREAM_END) {
                m_finished = !startNextMember();
            } else if (status == Z_MEM_ERROR) {
                throw std::bad_alloc();
            } else if (status != Z_OK) {
                m_fault = m_stream.msg != nullptr ? m_stream.msg : "invalid stream";
            }
        }
        const auto produced = out.size() - m_stream.avail_out;
        if (produced == 0 && !m_fault.empty()) {
            throw FormatError("compressed data is damaged: " + m_fault);
        }
        return produced;
    }

private:
    void feed()
    {
        m_input.resize(std::min<std::uint64_t>(64 << 10, m_compressed->size() - m_consumed));
        m_compressed->read(m_consumed, m_input);
        m_consumed += m_input.size();
        m_stream.next_in = reinterpret_cast<Bytef*>(m_input.data());
        m_stream.avail_in = static_cast<uInt>(m_input.size());
    }

    /// Parallel compressors write several gzip members end to end.
    bool startNextMember()
    {
        const auto next = offset();
        return m_gzip && m_compressed->size() - next >= 2 && m_compressed->readString(next, 2) == "\x1f\x8b"
            && inflateReset(&m_stream) == Z_OK;
    }

    SourcePtr m_compressed;
    bool m_gzip;
    z_stream m_stream{};
    std::vector<std::byte> m_input;
    std::uint64_t m_consumed = 0;
    bool m_finished = false;
    std::string m_fault;
};

} // namespace

SourcePtr inflatedSource(SourcePtr compressed, std::uint64_t sizeBytes)
{
    constexpr std::uint64_t kBestDeflateRatio = 1032;
    if (sizeBytes / kBestDeflateRatio > compressed->size()) {
        throw FormatError(
            fmt::format("{} compressed bytes claim to hold {}, past the limit of what deflate can do",
                compressed->size(), sizeBytes));
    }
    return decodedSource(sizeBytes,
        [compressed = std::move(compressed)] { return std::make_unique<Inflater>(compressed, false); });
}

Gunzipped gunzip(const SourcePtr& compressed)
{
    Gunzipped result;
    Inflater inflater(compressed, true);
    auto file = Descriptor::scratch();
    std::vector<std::byte> step(256 << 10);
    for (std::uint64_t size = 0;;) {
        throwIfCancelled();
        std::size_t produced = 0;
        try {
            produced = inflater.produce(step);
        } catch (const FormatError& error) {
            result.fault = error.what();
        }
        if (produced == 0) {
            break;
        }
        file.writeAt(size, std::span(step).first(produced));
        size += produced;
        limits::require(size, limits::kInflatedBytes, "the inflated size in bytes");
    }
    result.endsEarly = !inflater.isFinished() && result.fault.empty();
    const auto rest = compressed->size() - inflater.offset();
    if (inflater.isFinished()
        && (rest > 64 << 10 || compressed->readString(inflater.offset(), rest) != std::string(rest, '\0'))) {
        result.trailingBytes = rest;
    }
    result.bytes = std::make_shared<FileSource>(std::move(file));
    return result;
}

std::uint32_t crc32Of(std::span<const std::byte> bytes, std::uint32_t soFar)
{
    return bytes.empty() ? soFar : libdeflate_crc32(soFar, bytes.data(), bytes.size());
}

std::uint32_t crc32Joined(std::uint32_t first, std::uint32_t second, std::uint64_t secondBytes)
{
    return first == 0
        ? second
        : static_cast<std::uint32_t>(crc32_combine(first, second, static_cast<z_off_t>(secondBytes)));
}

} // namespace ckptview
