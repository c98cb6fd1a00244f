#include "core/io/decompressor.h"

#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/limits.h"

#include <bzlib.h>
#include <fmt/format.h>
#include <lz4frame.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <bit>
#include <new>

namespace ckptview {
namespace {

constexpr std::size_t kFeedBytes = 128 << 10;

std::string windowFault()
{
    return fmt::format("its window is past the limit of {} MiB; unpack it first", limits::kWindowBytes >> 20);
}

void requireAllocated(bool isAllocated)
{
    if (!isAllocated) {
        throw std::bad_alloc();
    }
}

/// zlib, liblzma and libbz2 name these four fields alike.
template <class Stream>
void aimStream(Stream& stream, std::span<std::byte> in, std::span<std::byte> out)
{
    stream.next_in = reinterpret_cast<decltype(stream.next_in)>(in.data());
    stream.avail_in = static_cast<unsigned>(in.size());
    stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
    stream.avail_out = static_cast<unsigned>(out.size());
}

class ZlibDecompressor final : public Decompressor {
public:
    explicit ZlibDecompressor(int windowBits)
    {
        requireAllocated(inflateInit2(&m_stream, windowBits) == Z_OK);
    }
    ~ZlibDecompressor() override { inflateEnd(&m_stream); }

private:
    void startFrame() override { inflateReset(&m_stream); }

    Step step(std::span<std::byte> in, std::span<std::byte> out) override
    {
        aimStream(m_stream, in, out);
        const int status = inflate(&m_stream, Z_NO_FLUSH);
        requireAllocated(status != Z_MEM_ERROR);
        Step done{in.size() - m_stream.avail_in, out.size() - m_stream.avail_out, status == Z_STREAM_END};
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
            done.fault = m_stream.msg != nullptr ? m_stream.msg : "invalid stream";
        }
        return done;
    }

    z_stream m_stream{};
};

class ZstdDecompressor final : public Decompressor {
public:
    ZstdDecompressor()
    {
        requireAllocated(m_context != nullptr);
        ZSTD_DCtx_setParameter(m_context, ZSTD_d_windowLogMax, std::countr_zero(limits::kWindowBytes));
    }
    ~ZstdDecompressor() override { ZSTD_freeDCtx(m_context); }

private:
    void startFrame() override { m_wanted = 1; }

    Step step(std::span<std::byte> in, std::span<std::byte> out) override
    {
        // A call that fails does not say what it wrote. So drain the library before feeding it, and feed it
        // less than it asks for, which stops short of the next block or the checksum.
        ZSTD_inBuffer input{in.data(), 0, 0};
        ZSTD_outBuffer output{out.data(), out.size(), 0};
        auto status = ZSTD_decompressStream(m_context, &output, &input);
        if (ZSTD_isError(status) == 0 && status != 0 && output.pos == 0 && !in.empty()) {
            input.size = std::min(in.size(), m_wanted);
            status = ZSTD_decompressStream(m_context, &output, &input);
        }
        m_wanted = status > 4 ? status - 3 : 1;
        const auto code = ZSTD_getErrorCode(status);
        requireAllocated(code != ZSTD_error_memory_allocation);
        if (code == ZSTD_error_frameParameter_windowTooLarge) {
            throw FormatError(windowFault());
        }
        return {input.pos, output.pos, status == 0,
            code == ZSTD_error_no_error               ? ""
                : code == ZSTD_error_checksum_wrong   ? "incorrect data check"
                : code == ZSTD_error_dictionary_wrong ? "it needs a dictionary"
                                                      : "invalid stream"};
    }

    ZSTD_DCtx* m_context = ZSTD_createDCtx();
    std::size_t m_wanted = 1;
};

class LzmaDecompressor final : public Decompressor {
public:
    explicit LzmaDecompressor(bool isXz)
        : m_isXz(isXz)
    {
    }
    ~LzmaDecompressor() override { lzma_end(&m_stream); }

private:
    void startFrame() override
    {
        constexpr auto kMostBytes = limits::kWindowBytes + (1 << 20);
        requireAllocated((m_isXz ? lzma_stream_decoder(&m_stream, kMostBytes, 0)
                                 : lzma_alone_decoder(&m_stream, kMostBytes))
            == LZMA_OK);
    }

    Step step(std::span<std::byte> in, std::span<std::byte> out) override
    {
        aimStream(m_stream, in, out);
        const auto status = lzma_code(&m_stream, LZMA_RUN);
        requireAllocated(status != LZMA_MEM_ERROR);
        if (status == LZMA_MEMLIMIT_ERROR) {
            throw FormatError(windowFault());
        }
        const bool isSound = status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR;
        return {in.size() - m_stream.avail_in, out.size() - m_stream.avail_out, status == LZMA_STREAM_END,
            isSound ? "" : "invalid stream or incorrect data check"};
    }

    bool m_isXz;
    lzma_stream m_stream{};
};

class Bzip2Decompressor final : public Decompressor {
public:
    ~Bzip2Decompressor() override { BZ2_bzDecompressEnd(&m_stream); }

private:
    void startFrame() override
    {
        BZ2_bzDecompressEnd(&m_stream);
        requireAllocated(BZ2_bzDecompressInit(&m_stream, 0, 0) == BZ_OK);
    }

    Step step(std::span<std::byte> in, std::span<std::byte> out) override
    {
        aimStream(m_stream, in, out);
        const int status = BZ2_bzDecompress(&m_stream);
        requireAllocated(status != BZ_MEM_ERROR);
        return {in.size() - m_stream.avail_in, out.size() - m_stream.avail_out, status == BZ_STREAM_END,
            status >= 0 ? "" : "invalid stream or incorrect data check"};
    }

    bz_stream m_stream{};
};

class Lz4Decompressor final : public Decompressor {
public:
    Lz4Decompressor()
    {
        requireAllocated(LZ4F_isError(LZ4F_createDecompressionContext(&m_context, LZ4F_VERSION)) == 0);
    }
    ~Lz4Decompressor() override { LZ4F_freeDecompressionContext(m_context); }

private:
    void startFrame() override { }

    Step step(std::span<std::byte> in, std::span<std::byte> out) override
    {
        // As with zstd, a call that fails loses what it wrote. The hint counts the next block's header.
        Step done{std::min(in.size(), m_wanted), out.size()};
        const auto status =
            LZ4F_decompress(m_context, out.data(), &done.given, in.data(), &done.taken, nullptr);
        if (LZ4F_isError(status) != 0) {
            return {.fault = "invalid stream or incorrect data check"};
        }
        m_wanted = status > 4 ? status - 4 : 1;
        done.endsFrame = status == 0;
        return done;
    }

    LZ4F_dctx* m_context = nullptr;
    std::size_t m_wanted = 1;
};

std::unique_ptr<Decompressor> libraryFor(Compression compression)
{
    switch (compression) {
    case Compression::Deflate: return std::make_unique<ZlibDecompressor>(-MAX_WBITS);
    case Compression::Zlib: return std::make_unique<ZlibDecompressor>(MAX_WBITS);
    case Compression::Gzip: return std::make_unique<ZlibDecompressor>(MAX_WBITS + 16);
    case Compression::Zstd: return std::make_unique<ZstdDecompressor>();
    case Compression::Xz:
    case Compression::Lzma: return std::make_unique<LzmaDecompressor>(compression == Compression::Xz);
    case Compression::Bzip2: return std::make_unique<Bzip2Decompressor>();
    case Compression::Lz4: break;
    }
    return std::make_unique<Lz4Decompressor>();
}

} // namespace

std::unique_ptr<Decompressor> Decompressor::start(Compression compression, SourcePtr compressed)
{
    auto decompressor = libraryFor(compression);
    decompressor->m_compression = compression;
    decompressor->m_compressed = std::move(compressed);
    decompressor->startFrame();
    return decompressor;
}

std::size_t Decompressor::produce(std::span<std::byte> out)
{
    out = out.first(std::min<std::size_t>(out.size(), 1 << 30));
    std::size_t produced = 0;
    while (produced < out.size() && !m_isFinished && m_fault.empty()) {
        if (m_pending.empty() && m_fedBytes < m_compressed->size()) {
            throwIfCancelled();
            m_input.resize(std::min<std::uint64_t>(kFeedBytes, m_compressed->size() - m_fedBytes));
            m_compressed->read(m_fedBytes, m_input);
            m_fedBytes += m_input.size();
            m_pending = m_input;
        }
        auto done = step(m_pending, out.subspan(produced));
        m_pending = m_pending.subspan(done.taken);
        produced += done.given;
        m_fault = std::move(done.fault);
        if (done.endsFrame) {
            m_isFinished = !findNextFrame();
        } else if (done.taken == 0 && done.given == 0) {
            break;
        }
    }
    if (produced == 0 && !m_fault.empty()) {
        throw FormatError("compressed data is damaged: " + m_fault);
    }
    return produced;
}

/// Parallel compressors and `cat` put frames end to end. Between xz streams there may be zeros.
bool Decompressor::findNextFrame()
{
    if (m_compression == Compression::Deflate) {
        return false;
    }
    auto next = consumedBytes();
    const auto size = m_compressed->size();
    if (m_compression == Compression::Xz) {
        const auto ahead = m_compressed->readString(next, std::min<std::uint64_t>(size - next, 4096));
        next += std::min(ahead.find_first_not_of('\0'), ahead.size()) / 4 * 4;
    }
    const auto rest = sliceOf(m_compressed, next, size - next);
    const bool mayHoldSkippable = m_compression == Compression::Zstd || m_compression == Compression::Lz4;
    if (!(mayHoldSkippable && isSkippableFrame(rest->head(4))) && compressionOf(*rest) != m_compression) {
        return false;
    }
    if (next != consumedBytes()) {
        m_pending = {};
        m_fedBytes = next;
    }
    startFrame();
    return true;
}

bool isSkippableFrame(std::string_view head)
{
    return head.size() >= 4 && (head[0] & 0xf0) == 0x50 && head.substr(1, 3) == "\x2a\x4d\x18";
}

} // namespace ckptview
