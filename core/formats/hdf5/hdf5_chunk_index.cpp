#include "core/formats/hdf5/hdf5_chunk_index.h"

#include "core/formats/hdf5/hdf5_btrees.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/model/chunk_grid.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <string_view>
#include <utility>

namespace ckptview::hdf5 {
namespace {

class ChunkIndexReader {
public:
    ChunkIndexReader(const File& file, const ChunkLayout& layout)
        : m_file(file)
        , m_layout(layout)
        , m_counts(chunkCounts(layout.space.shape, layout.sides))
        , m_largestCounts(chunkCounts(layout.space.largest, layout.sides))
        , m_cell(m_counts.size())
    {
    }

    std::vector<StoredChunk> read()
    {
        using enum ChunkLayout::Index;
        if (m_layout.address == kNoAddress) {
            return {};
        }
        switch (m_layout.index) {
        case OldTree: readOldTree(); break;
        case Single: readSingle(); break;
        case Implicit: readImplicit(); break;
        case FixedArray: readFixedArray(); break;
        case ExtensibleArray: readExtensibleArray(); break;
        case NewTree: readNewTree(); break;
        }
        std::ranges::sort(m_chunks, {}, &StoredChunk::position);
        if (std::ranges::adjacent_find(m_chunks, {}, &StoredChunk::position) != m_chunks.end()) {
            throw FormatError("its index lists a chunk twice");
        }
        return std::move(m_chunks);
    }

private:
    /// Adds the chunk at m_cell.
    void add(StoredChunk chunk)
    {
        for (std::size_t axis = 0; axis < m_cell.size(); ++axis) {
            if (m_cell[axis] >= m_counts[axis]) {
                // The library drops the chunks of a dataset that shrinks.
                throw FormatError("its index lists a chunk outside its shape");
            }
            chunk.position = chunk.position * m_counts[axis] + m_cell[axis];
            if (!m_layout.filtersEdges && m_layout.space.shape[axis] / m_layout.sides[axis] == m_cell[axis]) {
                chunk.skippedFilters = UINT32_MAX;
            }
        }
        limits::require(m_chunks.size() + 1, limits::kObjects, "the number of a tensor's chunks");
        m_chunks.push_back(chunk);
    }

    /// The arrays number the chunks of the largest shape, with `m_slowAxis` first.
    void moveTo(std::uint64_t number)
    {
        for (auto axis = m_cell.size(); axis-- > 0;) {
            if (axis != m_slowAxis) {
                m_cell[axis] = number % m_largestCounts[axis];
                number /= m_largestCounts[axis];
            }
        }
        m_cell[m_slowAxis] = number;
    }

    /// An address, and for a filtered chunk its size and mask.
    StoredChunk entryOf(Fields& fields, std::uint64_t entryBytes) const
    {
        StoredChunk chunk{0, fields.address(), m_layout.chunkBytes};
        if (entryBytes != m_file.addressBytes()) {
            chunk.sizeBytes = fields.number(entryBytes - m_file.addressBytes() - 4);
            chunk.skippedFilters = fields.number(4);
        }
        return chunk;
    }

    void takeEntries(Fields& fields, std::uint64_t first, std::uint64_t count)
    {
        for (std::uint64_t i = 0; i < count; ++i) {
            if (const auto chunk = entryOf(fields, m_entryBytes); chunk.address != kNoAddress) {
                moveTo(first + i);
                add(chunk);
            }
        }
    }

    /// A long block is cut into pages, each with a checksum, and a bit that says whether it was written.
    void takePages(std::uint64_t address, std::uint64_t first, std::uint64_t count, std::string_view bits,
        std::uint64_t bit)
    {
        for (std::uint64_t done = 0; done < count; done += m_pageEntries, ++bit) {
            const auto entries = std::min(m_pageEntries, count - done);
            if ((static_cast<unsigned char>(bits[bit / 8]) & (0x80U >> (bit % 8))) != 0) {
                auto page = m_file.readSummed(address, entries * m_entryBytes, "");
                takeEntries(page, first + done, entries);
            }
            address = checkedSum(address, entries * m_entryBytes + 4);
        }
    }

    void setPageBits(std::uint64_t bits)
    {
        limits::require(bits, 32, "the size in bits of a page of chunks");
        m_pageEntries = std::uint64_t{1} << bits;
    }

    void readOldTree()
    {
        walkOldTree(
            m_file, m_layout.address, 16 + 8 * m_cell.size(), [&](Fields& key, std::uint64_t address) {
                const StoredChunk chunk{0, address, key.number(4), key.number(4)};
                for (std::size_t axis = 0; axis < m_cell.size(); ++axis) {
                    const auto origin = key.number(8);
                    if (origin % m_layout.sides[axis] != 0) {
                        throw FormatError("its index places a chunk off the grid");
                    }
                    m_cell[axis] = origin / m_layout.sides[axis];
                }
                add(chunk);
            });
    }

    void readNewTree()
    {
        walkNewTree(m_file, m_layout.address, [&](Fields& record) {
            const auto chunk = entryOf(record, record.remainingBytes() - 8 * m_cell.size());
            std::ranges::generate(m_cell, [&] { return record.number(8); });
            add(chunk);
        });
    }

    void readSingle()
    {
        auto chunk = m_layout.single.value_or(StoredChunk{.sizeBytes = m_layout.chunkBytes});
        chunk.address = m_layout.address;
        add(chunk);
    }

    void readImplicit()
    {
        const auto count = elementCount(m_largestCounts);
        if (checkedProduct(count, m_layout.chunkBytes) > m_file.statedBytes()) {
            throw FormatError("its chunks are larger than the file");
        }
        limits::require(count, limits::kObjects, "the number of a tensor's chunks");
        for (std::uint64_t number = 0; number < count; ++number) {
            moveTo(number);
            if (std::ranges::equal(m_cell, m_counts, std::less())) {
                add({0, checkedSum(m_layout.address, number * m_layout.chunkBytes), m_layout.chunkBytes});
            }
        }
    }

    void readFixedArray()
    {
        auto head =
            m_file.readSummed(m_layout.address, 8 + m_file.lengthBytes() + m_file.addressBytes(), "FAHD");
        head.skip(2);
        m_entryBytes = head.byte();
        setPageBits(head.byte());
        const auto count = head.length();
        const auto address = head.address();
        if (address == kNoAddress) {
            return;
        }
        const auto headBytes = 6 + m_file.addressBytes();
        const bool isPaged = count > m_pageEntries;
        const auto bodyBytes =
            isPaged ? ceilDivide(ceilDivide(count, m_pageEntries), 8) : count * m_entryBytes;
        auto block = m_file.readSummed(address, headBytes + bodyBytes, "FADB");
        block.seek(headBytes);
        if (isPaged) {
            takePages(address + headBytes + bodyBytes + 4, 0, count, block.bytes(bodyBytes), 0);
        } else {
            takeEntries(block, 0, count);
        }
    }

    /// Level n has 2^(n/2) blocks of 2^((n+1)/2) times the smallest size. The index block points to the
    /// blocks of the first levels itself, and to a list of them for each later level.
    void readExtensibleArray()
    {
        const auto addressBytes = m_file.addressBytes();
        m_slowAxis = std::ranges::max_element(m_layout.space.largest) - m_layout.space.largest.begin();
        auto head = m_file.readSummed(m_layout.address, 12 + 6 * m_file.lengthBytes() + addressBytes, "EAHD");
        head.skip(2);
        m_entryBytes = head.byte();
        const auto numberBits = head.byte();
        const auto ownEntries = head.byte();
        const auto smallest = head.byte();
        const auto fewestPointers = head.byte();
        setPageBits(head.byte());
        head.skip(6 * m_file.lengthBytes());
        const auto address = head.address();
        const std::uint64_t ownLevels = 2 * static_cast<std::uint64_t>(std::countr_zero(fewestPointers));
        if (!std::has_single_bit(smallest) || !std::has_single_bit(fewestPointers) || numberBits > 62
            || numberBits + 1 < ownLevels + std::countr_zero(smallest)) {
            throw FormatError(m_file.offsetOf(m_layout.address), "an index of chunks has impossible sizes");
        }
        if (address == kNoAddress) {
            return;
        }
        const auto levels = numberBits + 1 - std::countr_zero(smallest);
        auto index = m_file.readSummed(address,
            6 + addressBytes + ownEntries * m_entryBytes
                + (2 * (fewestPointers - 1) + levels - ownLevels) * addressBytes,
            "EAIB");
        index.skip(2 + addressBytes);
        takeEntries(index, 0, ownEntries);
        const auto headBytes = 6 + addressBytes + ceilDivide(numberBits, 8);
        for (std::uint64_t level = 0, first = ownEntries; level < levels; ++level) {
            const auto blocks = std::uint64_t{1} << (level / 2);
            const auto entries = smallest << ((level + 1) / 2);
            const auto pages = entries > m_pageEntries ? entries / m_pageEntries : 0;
            if (level < ownLevels) {
                takeBlocks(index.part(blocks * addressBytes), headBytes, first, entries, {});
            } else if (const auto at = index.address(); at != kNoAddress) {
                const auto bitBytes = blocks * ceilDivide(pages, 8);
                auto list = m_file.readSummed(at, headBytes + bitBytes + blocks * addressBytes, "EASB");
                list.seek(headBytes);
                const auto bits = list.bytes(bitBytes);
                takeBlocks(list.part(blocks * addressBytes), headBytes, first, entries, bits);
            }
            first += blocks * entries;
        }
    }

    void takeBlocks(Fields addresses, std::uint64_t headBytes, std::uint64_t first, std::uint64_t entries,
        std::string_view bits)
    {
        for (std::uint64_t i = 0; addresses.remainingBytes() > 0; ++i) {
            const auto address = addresses.address();
            if (address == kNoAddress) {
                continue;
            }
            auto block =
                m_file.readSummed(address, headBytes + (bits.empty() ? entries * m_entryBytes : 0), "EADB");
            block.seek(headBytes);
            if (bits.empty()) {
                takeEntries(block, first + i * entries, entries);
            } else {
                takePages(address + headBytes + 4, first + i * entries, entries, bits,
                    i * (entries / m_pageEntries));
            }
        }
    }

    const File& m_file;
    const ChunkLayout& m_layout;
    Shape m_counts;
    Shape m_largestCounts;
    Shape m_cell;
    std::size_t m_slowAxis = 0;
    std::uint64_t m_entryBytes = 0;
    std::uint64_t m_pageEntries = 1;
    std::vector<StoredChunk> m_chunks;
};

} // namespace

std::vector<StoredChunk> readChunkIndex(const File& file, const ChunkLayout& layout)
{
    return elementCount(layout.space.shape) == 0 ? std::vector<StoredChunk>()
                                                 : ChunkIndexReader(file, layout).read();
}

} // namespace ckptview::hdf5
