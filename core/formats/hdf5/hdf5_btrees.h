#pragma once

#include "core/formats/hdf5/hdf5_file.h"

#include <cstdint>
#include <functional>
#include <map>

namespace ckptview::hdf5 {

/// Gives each leaf entry of a B-tree of version 1, in order: its key and the address that it leads to.
void walkOldTree(const File& file, std::uint64_t address, std::size_t keyBytes,
    const std::function<void(Fields&, std::uint64_t)>& take);
/// Gives each record of a B-tree of version 2.
void walkNewTree(const File& file, std::uint64_t address, const std::function<void(Fields&)>& take);

/// Where a large group keeps its links, and an object its many attributes.
class FractalHeap {
public:
    FractalHeap(const File& file, std::uint64_t address);

    /// Takes an object's id from `record`.
    Fields object(Fields& record);

private:
    Fields managedObject(std::uint64_t offset, std::uint64_t sizeBytes);
    Fields hugeObject(Fields& id);
    Fields& directBlock(std::uint64_t address, std::uint64_t sizeBytes);
    std::size_t blockHeadBytes() const { return 5 + m_file.addressBytes() + m_offsetBytes; }

    const File& m_file;
    std::uint64_t m_idBytes = 0;
    std::uint64_t m_offsetBytes = 0;
    std::uint64_t m_sizeFieldBytes = 0;
    std::uint64_t m_width = 0;
    std::uint64_t m_firstBlockBytes = 0;
    std::uint64_t m_largestDirectBytes = 0;
    std::uint64_t m_root = kNoAddress;
    std::uint64_t m_rootRows = 0;
    std::uint64_t m_hugeTree = kNoAddress;
    bool m_sumsBlocks = false;
    std::map<std::uint64_t, Fields> m_blocks;
    std::map<std::uint64_t, ByteRange> m_hugeObjects;
};

} // namespace ckptview::hdf5
