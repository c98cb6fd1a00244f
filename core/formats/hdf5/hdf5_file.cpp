#include "core/formats/hdf5/hdf5_file.h"

#include "core/io/byte_cursor.h"
#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/limits.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>

namespace ckptview::hdf5 {
namespace {

constexpr std::string_view kHdf5Signature = "\x89HDF\r\n\x1a\n";
constexpr std::uint64_t kLargestUserBlockBytes = 1 << 20;
constexpr std::uint64_t kPageBytes = 4096;

/// Bob Jenkins' lookup3 hash.
std::uint32_t lookup3(std::string_view bytes)
{
    std::array<std::uint32_t, 3> state{};
    state.fill(0xdeadbeef + static_cast<std::uint32_t>(bytes.size()));
    while (!bytes.empty()) {
        std::array<std::uint32_t, 3> words{};
        const auto taken = std::min(bytes.size(), sizeof(words));
        std::memcpy(words.data(), bytes.data(), taken);
        bytes.remove_prefix(taken);
        std::ranges::transform(state, words, state.begin(), std::plus());
        std::size_t i = 0;
        if (bytes.empty()) {
            for (const int bits : {14, 11, 25, 16, 4, 14, 24}) {
                const auto other = state[(i + 1) % 3];
                auto& word = state[(i++ + 2) % 3];
                word = (word ^ other) - std::rotl(other, bits);
            }
            break;
        }
        for (const int bits : {4, 6, 8, 16, 19, 4}) {
            auto& other = state[(i + 2) % 3];
            state[i % 3] = (state[i % 3] - other) ^ std::rotl(other, bits);
            other += state[++i % 3];
        }
    }
    return state[2];
}

} // namespace

std::string_view Fields::bytes(std::uint64_t count)
{
    if (count > remainingBytes()) {
        throw FormatError("an HDF5 structure is shorter than its fields");
    }
    m_offset += count;
    return std::string_view(m_bytes).substr(m_offset - count, count);
}

std::uint64_t Fields::number(std::size_t sizeBytes)
{
    std::uint64_t value = 0;
    if (sizeBytes > sizeof(value)) {
        throw FormatError("an HDF5 field is wider than 64 bits");
    }
    std::memcpy(&value, bytes(sizeBytes).data(), sizeBytes);
    return value;
}

std::uint64_t Fields::address()
{
    const auto value = number(m_addressBytes);
    return value == kNoAddress >> (64 - 8 * m_addressBytes) ? kNoAddress : value;
}

std::string_view Fields::name(std::size_t alignment)
{
    const auto length = std::min(m_bytes.find('\0', m_offset), m_bytes.size()) - m_offset;
    return bytes(ceilDivide(length + 1, alignment) * alignment).substr(0, length);
}

void Fields::seek(std::uint64_t offset)
{
    m_offset = 0;
    skip(offset);
}

std::optional<std::uint64_t> findSuperblock(const ByteSource& bytes)
{
    for (std::uint64_t at = 0; at <= kLargestUserBlockBytes && at + 8 <= bytes.size();
        at = std::max<std::uint64_t>(2 * at, 512)) {
        if (bytes.readString(at, 8) == kHdf5Signature) {
            return at;
        }
    }
    return std::nullopt;
}

void verifyStructure(std::string_view bytes, std::uint64_t stored, std::uint64_t offset)
{
    if (limits::kVerifiesChecksums && lookup3(bytes) != stored) {
        throw FormatError(offset, "an HDF5 structure does not match its checksum");
    }
}

File::File(SourcePtr bytes)
    : m_bytes(std::move(bytes))
    , m_base(findSuperblock(*m_bytes).value_or(0))
    , m_statedBytes(UINT64_MAX)
    , m_budgetBytes((1 << 20) + 8 * m_bytes->size())
{
    auto start = read(8, 8);
    const auto version = start.byte();
    if (version > 3) {
        throw UnreadFeature(fmt::format("version {} of HDF5's superblock", version));
    }
    start.skip(version < 2 ? 4 : 0);
    m_addressBytes = start.byte();
    m_lengthBytes = start.byte();
    for (const auto width : {m_addressBytes, m_lengthBytes}) {
        if (width != 2 && width != 4 && width != 8) {
            throw FormatError(fmt::format("the HDF5 superblock gives its numbers {} bytes", width));
        }
    }
    m_wasLeftOpen = version == 3 && (start.byte() & 1) != 0;
    auto fields = version < 2 ? read(24 + 4 * version, 5 * m_addressBytes + m_lengthBytes)
                              : readSummed(0, 12 + 4 * m_addressBytes, kHdf5Signature);
    fields.skip(version < 2 ? 0 : 4);
    // A user block that was put in front later leaves the stated base behind.
    const auto statedBase = fields.address();
    fields.address();
    const auto end = fields.address();
    if (end < statedBase || end == kNoAddress) {
        throw FormatError("the HDF5 superblock gives the file no size");
    }
    m_statedBytes = offsetOf(end - statedBase);
    if (version < 2) {
        if (fields.address() != kNoAddress) {
            throw UnreadFeature("an HDF5 driver that spreads it over several files");
        }
        fields.length();
    }
    m_root = fields.address();
}

std::uint64_t File::offsetOf(std::uint64_t address) const
{
    return checkedSum(m_base, address);
}

void File::requireInside(std::uint64_t address, std::uint64_t sizeBytes) const
{
    const auto end = checkedSum(offsetOf(address), sizeBytes);
    if (end > m_bytes->size()) {
        if (end <= m_statedBytes) {
            throw TruncatedError("the file ends early, without a part of it");
        }
        throw FormatError(fmt::format("an address, {}, points outside the file", address));
    }
}

Fields File::read(std::uint64_t address, std::uint64_t sizeBytes) const
{
    throwIfCancelled();
    requireInside(address, sizeBytes);
    limits::require(sizeBytes, limits::kHeaderBytes, "the size of an HDF5 structure");
    const std::scoped_lock lock(m_mutex);
    if (sizeBytes + 16 > m_budgetBytes) {
        throw FormatError("the file's structures point to each other again and again");
    }
    m_budgetBytes -= sizeBytes + 16;
    auto offset = offsetOf(address);
    auto bytes = sizeBytes > kPageBytes ? m_bytes->readString(offset, sizeBytes) : std::string();
    while (bytes.size() < sizeBytes) {
        auto& page = m_pages.at(offset / kPageBytes % m_pages.size());
        if (const auto first = offset - offset % kPageBytes; page.number != offset / kPageBytes) {
            page = {offset / kPageBytes,
                m_bytes->readString(first, std::min(kPageBytes, m_bytes->size() - first))};
        }
        bytes.append(page.bytes, offset % kPageBytes, sizeBytes - bytes.size());
        offset += kPageBytes - offset % kPageBytes;
    }
    return {std::move(bytes), m_addressBytes, m_lengthBytes};
}

Fields File::readSigned(std::uint64_t address, std::uint64_t sizeBytes, std::string_view signature) const
{
    auto fields = read(address, sizeBytes);
    if (fields.bytes(signature.size()) != signature) {
        throw FormatError(offsetOf(address), fmt::format("the HDF5 structure {} is not there", signature));
    }
    return fields;
}

Fields File::readSummed(std::uint64_t address, std::uint64_t sizeBytes, std::string_view signature) const
{
    auto fields = readSigned(address, sizeBytes, signature);
    verifyStructure(fields.whole(), read(address + sizeBytes, 4).number(4), offsetOf(address));
    return fields;
}

std::string File::globalObject(std::uint64_t address, std::uint64_t index) const
{
    const std::scoped_lock lock(m_mutex);
    if (!m_collections.contains(address)) {
        auto head = readSigned(address, 8 + m_lengthBytes, "GCOL");
        head.skip(4);
        auto fields = read(address, head.length());
        fields.skip(16);
        std::map<std::uint64_t, std::string> objects;
        while (fields.remainingBytes() >= 16) {
            auto entry = fields.part(16);
            const auto number = entry.number(2);
            if (number == 0) {
                break;
            }
            entry.skip(6);
            const auto& object = objects[number] = fields.bytes(entry.length());
            fields.skip(std::min((8 - object.size() % 8) % 8, fields.remainingBytes()));
        }
        m_collections[address] = std::move(objects);
    }
    const auto& objects = m_collections[address];
    const auto found = objects.find(index);
    if (found == objects.end()) {
        throw FormatError(offsetOf(address), "a text is missing from its heap");
    }
    if (found->second.size() > m_budgetBytes) {
        throw FormatError("the file repeats one text again and again");
    }
    m_budgetBytes -= found->second.size();
    return found->second;
}

} // namespace ckptview::hdf5
