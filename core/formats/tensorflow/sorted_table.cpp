#include "core/formats/tensorflow/sorted_table.h"

#include "core/io/byte_cursor.h"
#include "core/io/checked.h"
#include "core/io/crc.h"
#include "core/io/limits.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

constexpr std::string_view kTableMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
constexpr std::uint64_t kTableFooterBytes = 48;

ByteRange blockHandleAt(ByteCursor& cursor)
{
    const auto offset = cursor.readVarint();
    return {offset, cursor.readVarint()};
}

// entries: shared, unshared and value length as varints, the key's tail, the value
// u32 restart points, u32 their number | compression byte, masked CRC-32C
void readTableBlock(const ByteSource& table, ByteRange block, std::uint64_t& spentBytes,
    const std::function<void(const std::string&, std::string)>& take)
{
    const auto spend = [&](std::uint64_t sizeBytes) {
        spentBytes = checkedSum(spentBytes, sizeBytes);
        limits::require(spentBytes, limits::kTextBytes, "the size in bytes of an index");
    };
    auto bytes = table.readString(block.offset, checkedSum(block.sizeBytes, 5));
    spend(bytes.size());
    const auto covered = std::as_bytes(std::span(bytes)).first(block.sizeBytes + 1);
    if (limits::kVerifiesChecksums
        && crcOf(CrcKind::Castagnoli, covered) != unmaskedCrc(loadAt<std::uint32_t>(bytes, covered.size()))) {
        throw FormatError(block.offset, "a block of the index does not match its checksum");
    }
    if (bytes[block.sizeBytes] != 0) {
        throw FormatError("its table is compressed with Snappy, as TensorFlow before 1.0 wrote it, which "
                          "ckptview does not read; restore and save it again");
    }
    const auto tailBytes =
        block.sizeBytes < 4 ? 4 : 4 + 4ULL * loadAt<std::uint32_t>(bytes, block.sizeBytes - 4);
    if (tailBytes > block.sizeBytes) {
        throw FormatError(block.offset, "a block of the index is shorter than its closing records");
    }
    bytes.resize(block.sizeBytes - tailBytes);
    const auto source = memorySource(std::move(bytes));
    std::string key;
    for (ByteCursor cursor(*source); !cursor.atEnd();) {
        const auto shared = cursor.readVarint();
        const auto unshared = cursor.readVarint();
        const auto valueBytes = cursor.readVarint();
        if (shared > key.size()) {
            throw FormatError(block.offset, "a key of the index shares more than the one before it has");
        }
        key.resize(shared);
        key += cursor.readString(unshared);
        spend(shared + 32);
        take(key, cursor.readString(valueBytes));
    }
}

} // namespace

bool endsLikeSortedTable(const ByteSource& bytes)
{
    return bytes.size() >= kTableFooterBytes && bytes.readString(bytes.size() - 8, 8) == kTableMagic;
}

SortedTable readSortedTable(const ByteSource& bytes)
{
    if (!endsLikeSortedTable(bytes)) {
        throw TruncatedError("this TensorFlow index lacks its closing record: it is truncated or damaged");
    }
    const ByteRange all{0, std::min(bytes.size(), limits::kHeaderBytes)};
    bytes.prefetch({&all, 1});
    ByteCursor footer(bytes, bytes.size() - kTableFooterBytes);
    blockHandleAt(footer);

    SortedTable table;
    std::uint64_t spentBytes = 0;
    std::vector<ByteRange> blocks;
    readTableBlock(bytes, blockHandleAt(footer), spentBytes, [&](const std::string&, std::string handle) {
        const auto source = memorySource(std::move(handle));
        ByteCursor cursor(*source);
        blocks.push_back(blockHandleAt(cursor));
    });
    for (const auto block : blocks) {
        try {
            readTableBlock(bytes, block, spentBytes, [&](const std::string& key, std::string value) {
                table.entries.emplace_hint(table.entries.end(), key, std::move(value));
            });
        } catch (const FormatError& error) {
            // The first block has the header.
            if (table.entries.empty() || spentBytes > limits::kTextBytes) {
                throw;
            }
            table.fault = error.what();
        }
    }
    return table;
}

std::uint32_t unmaskedCrc(std::uint32_t stored)
{
    return std::rotl(stored - 0xa282ead8U, 15);
}

} // namespace ckptview
