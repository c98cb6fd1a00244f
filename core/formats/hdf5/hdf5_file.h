#pragma once

#include "core/io/byte_source.h"
#include "core/io/error.h"

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace ckptview::hdf5 {

constexpr std::uint64_t kNoAddress = UINT64_MAX;

/// Something that the format allows and we do not read. The cause completes "it uses".
class UnreadFeature : public FormatError {
public:
    explicit UnreadFeature(const std::string& feature)
        : FormatError(fmt::format("it uses {}, which ckptview does not read", feature))
    {
    }
};

/// Takes little-endian fields from the front of a structure.
class Fields {
public:
    Fields(std::string bytes, std::size_t addressBytes, std::size_t lengthBytes)
        : m_bytes(std::move(bytes))
        , m_addressBytes(addressBytes)
        , m_lengthBytes(lengthBytes)
    {
    }

    std::uint64_t number(std::size_t sizeBytes);
    std::uint64_t byte() { return number(1); }
    /// kNoAddress where all its bits are set.
    std::uint64_t address();
    std::uint64_t length() { return number(m_lengthBytes); }
    /// Valid while this lives.
    std::string_view bytes(std::uint64_t count);
    Fields part(std::uint64_t count) { return {std::string(bytes(count)), m_addressBytes, m_lengthBytes}; }
    /// Up to a zero byte; what is taken is a multiple of `alignment`.
    std::string_view name(std::size_t alignment);
    void skip(std::uint64_t count) { bytes(count); }
    void seek(std::uint64_t offset);

    std::size_t offset() const { return m_offset; }
    std::size_t remainingBytes() const { return m_bytes.size() - m_offset; }
    const std::string& whole() const { return m_bytes; }

private:
    std::string m_bytes;
    std::size_t m_offset = 0;
    std::size_t m_addressBytes;
    std::size_t m_lengthBytes;
};

/// Where the superblock lies, which is after the user block.
std::optional<std::uint64_t> findSuperblock(const ByteSource& bytes);
/// Throws FormatError unless `stored` is the checksum of `bytes`, which are of the structure at `offset`.
void verifyStructure(std::string_view bytes, std::uint64_t stored, std::uint64_t offset);

/// The superblock's facts, and the reading of structures by address, from any thread.
class File {
public:
    explicit File(SourcePtr bytes);

    const SourcePtr& source() const { return m_bytes; }
    std::uint64_t rootAddress() const { return m_root; }
    /// The size that the superblock states.
    std::uint64_t statedBytes() const { return m_statedBytes; }
    bool isCut() const { return m_statedBytes > m_bytes->size(); }
    bool wasLeftOpen() const { return m_wasLeftOpen; }
    std::size_t addressBytes() const { return m_addressBytes; }
    std::size_t lengthBytes() const { return m_lengthBytes; }
    /// The position in source().
    std::uint64_t offsetOf(std::uint64_t address) const;
    /// Throws TruncatedError if the file is cut before their end, and FormatError if it never held them.
    void requireInside(std::uint64_t address, std::uint64_t sizeBytes) const;

    Fields read(std::uint64_t address, std::uint64_t sizeBytes) const;
    /// Positioned after the signature, which it checks.
    Fields readSigned(std::uint64_t address, std::uint64_t sizeBytes, std::string_view signature) const;
    /// The same, for a structure whose checksum follows its `sizeBytes`.
    Fields readSummed(std::uint64_t address, std::uint64_t sizeBytes, std::string_view signature) const;
    /// A text of any length, which lies in a collection of the global heap.
    std::string globalObject(std::uint64_t address, std::uint64_t index) const;

private:
    struct Page {
        std::uint64_t number = UINT64_MAX;
        std::string bytes;
    };

    SourcePtr m_bytes;
    std::uint64_t m_base = 0;
    std::uint64_t m_root = kNoAddress;
    std::uint64_t m_statedBytes = 0;
    std::size_t m_addressBytes = 8;
    std::size_t m_lengthBytes = 8;
    bool m_wasLeftOpen = false;

    mutable std::recursive_mutex m_mutex;
    mutable std::array<Page, 32> m_pages;
    mutable std::map<std::uint64_t, std::map<std::uint64_t, std::string>> m_collections;
    /// A sound file's structures are read about once, so this ends every cycle and every repeat.
    mutable std::uint64_t m_budgetBytes = 0;
};

} // namespace ckptview::hdf5
