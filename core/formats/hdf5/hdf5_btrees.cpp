#include "core/formats/hdf5/hdf5_btrees.h"

#include "core/io/checked.h"
#include "core/io/limits.h"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>
#include <vector>

namespace ckptview::hdf5 {
namespace {

constexpr std::uint64_t kDeepestTree = 32;

std::size_t bytesToHold(std::uint64_t number)
{
    return ceilDivide(std::bit_width(number | 1), 8);
}

void walkOldNode(const File& file, std::uint64_t address, std::size_t keyBytes, std::uint64_t levelAbove,
    const std::function<void(Fields&, std::uint64_t)>& take)
{
    auto head = file.readSigned(address, 8, "TREE");
    head.skip(1);
    const auto level = head.byte();
    const auto count = head.number(2);
    if (level >= levelAbove) {
        throw FormatError(file.offsetOf(address), "a B-tree's levels are out of order");
    }
    auto entries = file.read(address + 8 + 2 * file.addressBytes(), count * (keyBytes + file.addressBytes()));
    for (std::uint64_t i = 0; i < count; ++i) {
        auto key = entries.part(keyBytes);
        if (const auto child = entries.address(); level == 0) {
            take(key, child);
        } else {
            walkOldNode(file, child, keyBytes, level, take);
        }
    }
}

struct NewTree {
    const File& file;
    const std::function<void(Fields&)>& take;
    std::uint64_t recordBytes = 0;
    /// A pointer to a child is its address, its count of records, and that of all below it.
    std::size_t countBytes = 0;
    std::vector<std::size_t> totalBytesAt;

    std::size_t pointerBytes(std::size_t depth) const
    {
        return depth == 0 ? 0 : file.addressBytes() + countBytes + totalBytesAt[depth - 1];
    }

    void walk(std::uint64_t address, std::uint64_t count, std::size_t depth) const
    {
        limits::require(count, UINT32_MAX, "the number of a node's records");
        auto node = file.readSummed(address, 6 + count * recordBytes + (count + 1) * pointerBytes(depth),
            depth == 0 ? "BTLF" : "BTIN");
        node.skip(2);
        for (std::uint64_t i = 0; i < count; ++i) {
            auto record = node.part(recordBytes);
            take(record);
        }
        while (node.remainingBytes() > 0) {
            auto pointer = node.part(pointerBytes(depth));
            const auto child = pointer.address();
            walk(child, pointer.number(countBytes), depth - 1);
        }
    }
};

} // namespace

void walkOldTree(const File& file, std::uint64_t address, std::size_t keyBytes,
    const std::function<void(Fields&, std::uint64_t)>& take)
{
    walkOldNode(file, address, keyBytes, kDeepestTree, take);
}

void walkNewTree(const File& file, std::uint64_t address, const std::function<void(Fields&)>& take)
{
    auto head = file.readSummed(address, 18 + file.addressBytes() + file.lengthBytes(), "BTHD");
    head.skip(2);
    const auto nodeBytes = head.number(4);
    NewTree tree{file, take, head.number(2)};
    const auto depth = head.number(2);
    if (tree.recordBytes == 0 || nodeBytes < 64 || depth > kDeepestTree) {
        throw FormatError(file.offsetOf(address), "a B-tree's sizes are impossible");
    }
    constexpr std::uint64_t kNodeOverheadBytes = 10;
    auto mostBelow = (nodeBytes - kNodeOverheadBytes) / tree.recordBytes;
    tree.countBytes = bytesToHold(mostBelow);
    tree.totalBytesAt = {0};
    for (std::size_t level = 1; level <= depth; ++level) {
        const auto pointer = tree.pointerBytes(level);
        const auto most = (nodeBytes - kNodeOverheadBytes - pointer) / (tree.recordBytes + pointer);
        mostBelow = checkedSum(checkedProduct(most + 1, mostBelow), most);
        tree.totalBytesAt.push_back(bytesToHold(mostBelow));
    }
    head.skip(2);
    if (const auto root = head.address(); root != kNoAddress) {
        tree.walk(root, head.number(2), depth);
    }
}

FractalHeap::FractalHeap(const File& file, std::uint64_t address)
    : m_file(file)
{
    if (file.read(checkedSum(address, 7), 2).number(2) != 0) {
        throw UnreadFeature("a compressed heap of links");
    }
    auto head = file.readSummed(address, 22 + 12 * file.lengthBytes() + 3 * file.addressBytes(), "FRHP");
    head.skip(1);
    m_idBytes = head.number(2);
    head.skip(2);
    m_sumsBlocks = (head.byte() & 2) != 0;
    const auto largestManagedBytes = head.number(4);
    head.length();
    m_hugeTree = head.address();
    head.skip(9 * file.lengthBytes() + file.addressBytes());
    m_width = head.number(2);
    m_firstBlockBytes = head.length();
    m_largestDirectBytes = head.length();
    m_offsetBytes = ceilDivide(head.number(2), 8);
    head.skip(2);
    m_root = head.address();
    m_rootRows = head.number(2);
    if (!std::has_single_bit(m_width) || !std::has_single_bit(m_firstBlockBytes)
        || m_firstBlockBytes > m_largestDirectBytes || m_largestDirectBytes > UINT32_MAX) {
        throw FormatError(file.offsetOf(address), "a heap's sizes are impossible");
    }
    m_sizeFieldBytes = std::min(bytesToHold(m_largestDirectBytes - 1), bytesToHold(largestManagedBytes));
}

Fields FractalHeap::object(Fields& record)
{
    auto id = record.part(m_idBytes);
    const auto first = id.byte();
    switch (first >> 4) {
    case 0: {
        const auto offset = id.number(m_offsetBytes);
        return managedObject(offset, id.number(m_sizeFieldBytes));
    }
    case 1: return hugeObject(id);
    case 2: return id.part((first & 15) + 1);
    default: throw FormatError("a heap's object is of no known kind");
    }
}

Fields FractalHeap::managedObject(std::uint64_t offset, std::uint64_t sizeBytes)
{
    // Rows 0 and 1 have blocks of the first size, and each further row doubles it.
    const auto firstRowBytes = m_width * m_firstBlockBytes;
    auto address = m_root;
    auto blockBytes = m_firstBlockBytes;
    for (bool isIndirect = m_rootRows > 0; isIndirect; isIndirect = blockBytes > m_largestDirectBytes) {
        const std::uint64_t row = std::bit_width(offset / firstRowBytes);
        blockBytes = m_firstBlockBytes << (row == 0 ? 0 : row - 1);
        offset -= row == 0 ? 0 : m_width * blockBytes;
        m_file.readSigned(address, 4, "FHIB");
        const auto entry = row * m_width + offset / blockBytes;
        address =
            m_file.read(address + blockHeadBytes() + entry * m_file.addressBytes(), m_file.addressBytes())
                .address();
        offset %= blockBytes;
    }
    auto& block = directBlock(address, blockBytes);
    block.seek(offset);
    return block.part(sizeBytes);
}

Fields& FractalHeap::directBlock(std::uint64_t address, std::uint64_t sizeBytes)
{
    if (const auto known = m_blocks.find(address); known != m_blocks.end()) {
        return known->second;
    }
    auto block = m_file.readSigned(address, sizeBytes, "FHDB");
    if (m_sumsBlocks) {
        block.seek(blockHeadBytes());
        const auto stored = block.number(4);
        verifyStructure(std::string(block.whole()).replace(blockHeadBytes(), 4, 4, '\0'), stored,
            m_file.offsetOf(address));
    }
    return m_blocks.emplace(address, std::move(block)).first->second;
}

Fields FractalHeap::hugeObject(Fields& id)
{
    if (id.remainingBytes() >= m_file.addressBytes() + m_file.lengthBytes()) {
        const auto address = id.address();
        return m_file.read(address, id.length());
    }
    if (m_hugeObjects.empty()) {
        walkNewTree(m_file, m_hugeTree, [&](Fields& record) {
            const ByteRange range{record.address(), record.length()};
            m_hugeObjects[record.length()] = range;
        });
    }
    const auto found = m_hugeObjects.find(id.number(std::min<std::size_t>(id.remainingBytes(), 8)));
    if (found == m_hugeObjects.end()) {
        throw FormatError("a large object is missing from its heap");
    }
    return m_file.read(found->second.offset, found->second.sizeBytes);
}

} // namespace ckptview::hdf5
