#include "core/model/chunk_grid.h"

#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/process.h"
#include "core/io/recent_buffers.h"
#include "core/io/streamed_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// The most that is put together in memory at a time.
constexpr std::uint64_t kWindowBytes = 8 << 20;
/// Up to this many chunks side by side, a read goes straight to each of them.
constexpr std::uint64_t kFewChunks = 16;
constexpr std::uint64_t kLargestStagedBytes = 1 << 20;

/// Bytes of an array in row-major order.
struct Window {
    std::mutex mutex;
    std::vector<std::byte> bytes;
};

RecentBuffers<Window>& recentWindows()
{
    // A thread reads up to three arrays in step.
    static auto* const windows = new RecentBuffers<Window>(2 + 3 * std::size_t{usableCores()});
    return *windows;
}

void fillWith(const std::string& element, std::uint64_t phase, std::span<std::byte> out)
{
    if (element.empty()) {
        std::ranges::fill(out, std::byte{});
        return;
    }
    for (auto& byte : out) {
        byte = static_cast<std::byte>(element[phase++ % element.size()]);
    }
}

[[noreturn]] void throwChunkSize(std::uint64_t sizeBytes, std::uint64_t expectedBytes)
{
    throw FormatError(sizeBytes > expectedBytes
            ? fmt::format("a chunk holds more than its {} bytes", expectedBytes)
            : fmt::format("a chunk ends after {} of its {} bytes", sizeBytes, expectedBytes));
}

/// Some chunks end to end, each checked to be of the right size.
class ChunkSequence final : public Decoder {
public:
    ChunkSequence(
        std::function<Chunk()> next, std::uint64_t count, std::uint64_t chunkBytes, std::string fill)
        : m_next(std::move(next))
        , m_chunksLeft(count)
        , m_chunkBytes(chunkBytes)
        , m_fill(std::move(fill))
    {
    }

    std::size_t produce(std::span<std::byte> out) override
    {
        if (m_doneBytes == 0) {
            if (m_chunksLeft == 0) {
                return 0;
            }
            --m_chunksLeft;
            m_chunk = m_next();
        }
        auto length = std::min<std::uint64_t>(out.size(), m_chunkBytes - m_doneBytes);
        if (m_chunk.stream) {
            length = m_chunk.stream->produce(out);
        } else if (m_chunk.bytes) {
            m_chunk.bytes->read(m_doneBytes, out.first(length));
        } else {
            fillWith(m_fill, m_doneBytes, out.first(length));
        }
        m_doneBytes += length;
        if (m_doneBytes == m_chunkBytes && m_chunk.stream) {
            // A stream's own checksum comes after its last byte.
            std::array<std::byte, 8> more{};
            m_doneBytes += m_chunk.stream->produce(more);
        }
        if (length == 0 || m_doneBytes > m_chunkBytes) {
            throwChunkSize(m_doneBytes, m_chunkBytes);
        }
        if (m_doneBytes == m_chunkBytes) {
            m_doneBytes = 0;
            m_chunk = {};
        }
        return length;
    }

private:
    std::function<Chunk()> m_next;
    std::uint64_t m_chunksLeft;
    std::uint64_t m_chunkBytes;
    std::string m_fill;
    Chunk m_chunk;
    std::uint64_t m_doneBytes = 0;
};

/// Steps `index` through the box from `low` up to `high` in its first `axes` axes; false after the last.
bool stepThrough(Shape& index, const Shape& low, const Shape& high, std::size_t axes)
{
    while (axes-- > 0) {
        if (++index[axes] < high[axes]) {
            return true;
        }
        index[axes] = low[axes];
    }
    return false;
}

/// A band is the shortest run of the array's bytes that is made of whole chunks. Here the last axis counts
/// bytes, so that elements play no part.
class ChunkedSource final : public ByteSource {
public:
    explicit ChunkedSource(ChunkGrid grid)
        : m_grid(std::move(grid))
    {
        auto& shape = m_grid.shape;
        auto& chunk = m_grid.chunkShape;
        if (shape.empty() && chunk.empty()) {
            shape = chunk = {1};
        }
        m_counts = chunkCounts(shape, chunk);
        m_size = checkedProduct(elementCount(shape), m_grid.elementBytes);
        m_chunkBytes = checkedProduct(elementCount(chunk), m_grid.elementBytes);
        if (m_size == 0) {
            return;
        }
        shape.back() *= m_grid.elementBytes;
        chunk.back() *= m_grid.elementBytes;
        m_strides = rowMajorStrides(shape);
        m_chunkStrides = rowMajorStrides(chunk);
        m_gridStrides = rowMajorStrides(m_counts);
        while (m_bandAxis + 1 < shape.size() && std::min(shape[m_bandAxis], chunk[m_bandAxis]) == 1) {
            ++m_bandAxis;
        }
        m_bandChunks = m_gridStrides[m_bandAxis];
        m_isSpooled = m_grid.isEncoded && checkedProduct(m_bandChunks, m_chunkBytes) > kWindowBytes;
    }
    ~ChunkedSource() override { recentWindows().release(this); }

    std::uint64_t size() const override { return m_size; }

private:
    struct Box {
        Shape low;
        Shape high;
    };

    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        const bool isDirect = m_bandChunks <= kFewChunks && (m_isSpooled || !m_grid.isEncoded);
        const auto sliceBytes = m_strides[m_bandAxis] * m_grid.shape[m_bandAxis];
        const auto bandBytes =
            m_strides[m_bandAxis] * std::min(m_grid.shape[m_bandAxis], m_grid.chunkShape[m_bandAxis]);
        while (!out.empty()) {
            const auto inSlice = offset % sliceBytes;
            const auto inBand = inSlice % bandBytes;
            const auto start = offset - inBand % kWindowBytes;
            const auto end = std::min(
                start + kWindowBytes, std::min(offset - inBand + bandBytes, offset - inSlice + sliceBytes));
            const auto part = out.first(std::min<std::uint64_t>(out.size(), end - offset));
            if (isDirect || part.size() == end - start) {
                assemble(offset, part);
            } else {
                const auto window = recentWindows().acquire(this, start);
                const std::scoped_lock lock(window->mutex);
                if (window->bytes.empty()) {
                    std::vector<std::byte> bytes(end - start);
                    assemble(start, bytes);
                    window->bytes = std::move(bytes);
                }
                std::memcpy(part.data(), window->bytes.data() + (offset - start), part.size());
            }
            offset += part.size();
            out = out.subspan(part.size());
        }
    }

    /// Any run inside one band, as the few boxes that make it up. A whole band is one box.
    void assemble(std::uint64_t offset, std::span<std::byte> out) const
    {
        const auto& shape = m_grid.shape;
        while (!out.empty()) {
            std::size_t axis = 0;
            while (offset % m_strides[axis] != 0 || m_strides[axis] > out.size()) {
                ++axis;
            }
            Box box{Shape(shape.size()), shape};
            for (std::size_t i = 0; i <= axis; ++i) {
                box.low[i] = offset / m_strides[i] % shape[i];
                box.high[i] =
                    i < axis ? box.low[i] + 1 : std::min(shape[i], box.low[i] + out.size() / m_strides[i]);
            }
            assembleBox(box, out.data());
            const auto length = (box.high[axis] - box.low[axis]) * m_strides[axis];
            offset += length;
            out = out.subspan(length);
        }
    }

    void assembleBox(const Box& box, std::byte* out) const
    {
        const auto& sides = m_grid.chunkShape;
        auto cells = box;
        for (std::size_t i = 0; i < sides.size(); ++i) {
            cells.low[i] /= sides[i];
            cells.high[i] = ceilDivide(box.high[i], sides[i]);
        }
        auto cell = cells.low;
        auto inChunk = box;
        std::vector<std::byte> staged;
        do {
            throwIfCancelled();
            std::uint64_t index = 0;
            auto* target = out;
            for (std::size_t i = 0; i < sides.size(); ++i) {
                const auto origin = cell[i] * sides[i];
                inChunk.low[i] = std::max(box.low[i], origin) - origin;
                inChunk.high[i] = std::min(box.high[i] - origin, sides[i]);
                index += cell[i] * m_gridStrides[i];
                target += (origin + inChunk.low[i] - box.low[i]) * m_strides[i];
            }
            copyBox(bytesOfChunk(index).get(), inChunk, target, staged);
        } while (stepThrough(cell, cells.low, cells.high, sides.size()));
    }

    /// `chunk` is null for one of fill values.
    void copyBox(
        const ByteSource* chunk, const Box& box, std::byte* out, std::vector<std::byte>& staged) const
    {
        const auto last = box.low.size() - 1;
        const auto rowBytes = box.high[last] - box.low[last];
        std::uint64_t first = 0;
        std::uint64_t spanBytes = 1;
        std::uint64_t outSpanBytes = 1;
        std::uint64_t boxBytes = 1;
        auto outerAxis = last;
        for (auto i = last + 1; i-- > 0;) {
            const auto length = box.high[i] - box.low[i];
            first += box.low[i] * m_chunkStrides[i];
            spanBytes += (length - 1) * m_chunkStrides[i];
            outSpanBytes += (length - 1) * m_strides[i];
            boxBytes *= length;
            outerAxis = length > 1 ? i : outerAxis;
        }
        if (chunk != nullptr && spanBytes == boxBytes && outSpanBytes == boxBytes) {
            chunk->read(first, {out, boxBytes});
            return;
        }
        if (chunk != nullptr && spanBytes > kLargestStagedBytes) {
            const auto half = (box.high[outerAxis] - box.low[outerAxis]) / 2;
            auto front = box;
            auto back = box;
            front.high[outerAxis] = back.low[outerAxis] = box.low[outerAxis] + half;
            copyBox(chunk, front, out, staged);
            copyBox(chunk, back, out + half * m_strides[outerAxis], staged);
            return;
        }
        staged.resize(std::max<std::uint64_t>(staged.size(), chunk != nullptr ? spanBytes : rowBytes));
        if (chunk != nullptr) {
            chunk->read(first, std::span(staged).first(spanBytes));
        } else {
            fillWith(m_grid.fill, first, std::span(staged).first(rowBytes));
        }
        auto index = box.low;
        do {
            std::uint64_t from = 0;
            std::uint64_t to = 0;
            for (std::size_t i = outerAxis; i < last; ++i) {
                from += (index[i] - box.low[i]) * m_chunkStrides[i];
                to += (index[i] - box.low[i]) * m_strides[i];
            }
            std::memcpy(out + to, staged.data() + (chunk != nullptr ? from : 0), rowBytes);
        } while (stepThrough(index, box.low, box.high, last));
    }

    Chunk checkedChunk(std::uint64_t index) const
    {
        auto chunk = m_grid.chunkAt(index);
        if (chunk.bytes && chunk.bytes->size() != m_chunkBytes) {
            throwChunkSize(chunk.bytes->size(), m_chunkBytes);
        }
        return chunk;
    }

    SourcePtr bytesOfChunk(std::uint64_t index) const
    {
        if (m_isSpooled) {
            return sliceOf(spoolOf(index / m_bandChunks), index % m_bandChunks * m_chunkBytes, m_chunkBytes);
        }
        auto chunk = checkedChunk(index);
        if (!chunk.stream) {
            return chunk.bytes;
        }
        ChunkSequence sequence([&] { return std::move(chunk); }, 1, m_chunkBytes, {});
        std::string bytes(m_chunkBytes + 8, '\0');
        for (std::uint64_t done = 0; done < m_chunkBytes;) {
            done += sequence.produce(std::as_writable_bytes(std::span(bytes)).subspan(done));
        }
        bytes.resize(m_chunkBytes);
        return memorySource(std::move(bytes));
    }

    /// All the chunks of a band that is too large for memory, in one temporary file.
    SourcePtr spoolOf(std::uint64_t band) const
    {
        const std::scoped_lock lock(m_mutex);
        auto& spool = m_spools[band];
        if (!spool) {
            // Chunks side by side are read in turns, but one alone in order.
            spool = (m_bandChunks == 1 ? streamedSource : decodedSource)(
                m_bandChunks * m_chunkBytes, [this, band] {
                    return std::make_unique<ChunkSequence>(
                        [this, index = band * m_bandChunks]() mutable { return checkedChunk(index++); },
                        m_bandChunks, m_chunkBytes, m_grid.fill);
                });
        }
        return spool;
    }

    ChunkGrid m_grid;
    Shape m_counts;
    Shape m_strides;
    Shape m_chunkStrides;
    Shape m_gridStrides;
    std::uint64_t m_size = 0;
    std::uint64_t m_chunkBytes = 0;
    /// The first axis along which a chunk spans more than one index.
    std::size_t m_bandAxis = 0;
    std::uint64_t m_bandChunks = 1;
    bool m_isSpooled = false;
    mutable std::mutex m_mutex;
    mutable std::map<std::uint64_t, SourcePtr> m_spools;
};

} // namespace

Shape chunkCounts(const Shape& shape, const Shape& chunkShape)
{
    auto counts = shape;
    bool suits = chunkShape.size() == shape.size();
    for (std::size_t axis = 0; suits && axis < shape.size(); ++axis) {
        suits = chunkShape[axis] > 0 || shape[axis] == 0;
        counts[axis] = ceilDivide(shape[axis], std::max<std::uint64_t>(chunkShape[axis], 1));
    }
    if (!suits) {
        throw FormatError(
            fmt::format("chunks of {} do not suit its shape {}", shapeText(chunkShape), shapeText(shape)));
    }
    return counts;
}

SourcePtr chunkedSource(ChunkGrid grid)
{
    return std::make_shared<ChunkedSource>(std::move(grid));
}

} // namespace ckptview
