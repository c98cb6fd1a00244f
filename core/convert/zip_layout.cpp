#include "core/convert/zip_layout.h"

#include "core/io/inflate.h"

#include <algorithm>

namespace ckptview {
namespace {

constexpr std::uint64_t kZipSeeExtra = 0xffffffff;
constexpr std::uint64_t kZip64Version = 45;

struct ZipField {
    std::uint64_t value;
    std::size_t sizeBytes;
};

std::string zipFields(std::initializer_list<ZipField> fields)
{
    std::string bytes;
    for (const auto& [value, sizeBytes] : fields) {
        appendLittleEndian(bytes, value, sizeBytes);
    }
    return bytes;
}

std::string zipExtra(std::uint64_t id, const std::string& content)
{
    return zipFields({{id, 2}, {content.size(), 2}}) + content;
}

} // namespace

Layout::CrcFields ZipLayout::addHeaders(
    const std::string& name, std::string_view lead, std::uint64_t sizeBytes)
{
    constexpr std::uint64_t kUtf8Flag = 0x800;
    // 1 January 1980, the earliest: the same input gives the same bytes.
    constexpr std::uint64_t kDate = 0x21;
    constexpr std::uint64_t kLocalHeaderBytes = 30;
    constexpr std::uint64_t kAlignment = 64;
    constexpr std::uint64_t kPaddingId = 0x4246;

    const auto offset = m_layout.sizeBytes;
    const auto crc = crc32Of(std::as_bytes(std::span(lead)));
    const auto shortSize = std::min(sizeBytes, kZipSeeExtra);
    const auto longSizes = shortSize == kZipSeeExtra ? zipFields({{sizeBytes, 8}, {sizeBytes, 8}}) : "";
    const auto longFields = longSizes + (offset >= kZipSeeExtra ? zipFields({{offset, 8}}) : "");
    // Both headers:  version | flags | method | time | date | CRC | stored size | size | name length
    const auto common = zipFields({{longFields.empty() ? 20 : kZip64Version, 2}, {kUtf8Flag, 2}, {0, 2},
        {0, 2}, {kDate, 2}, {crc, 4}, {shortSize, 4}, {shortSize, 4}, {name.size(), 2}});
    const Layout::CrcFields fields{crc, {m_layout.literals.size() + 14, m_directory.size() + 16}};

    auto extra = longSizes.empty() ? "" : zipExtra(1, longSizes);
    const auto unpadded = offset + kLocalHeaderBytes + name.size() + extra.size() + 4;
    extra += zipExtra(kPaddingId, std::string((kAlignment - unpadded % kAlignment) % kAlignment, 'Z'));
    m_layout.addBytes("PK\x03\x04" + common + zipFields({{extra.size(), 2}}) + name + extra);
    m_layout.addBytes(lead);

    // Then, in the directory:  extra length | comment length | disk | attributes | offset
    extra = longFields.empty() ? "" : zipExtra(1, longFields);
    m_directory += "PK\x01\x02" + zipFields({{kZip64Version, 2}}) + common
        + zipFields({{extra.size(), 2}, {0, 2}, {0, 2}, {0, 6}, {std::min(offset, kZipSeeExtra), 4}}) + name
        + extra;
    ++m_entries;
    return fields;
}

void ZipLayout::addEntry(const std::string& name, std::string_view bytes)
{
    addHeaders(name, bytes, bytes.size());
}

void ZipLayout::addEntry(
    const std::string& name, std::string_view lead, std::size_t index, const OutputTensor& tensor)
{
    const auto fields = addHeaders(name, lead, lead.size() + tensor.sizeBytes());
    m_layout.addValues(index, tensor.dtype, 0, tensor.elements);
    m_layout.ranges.back().crc = fields;
}

Layout ZipLayout::finish() &&
{
    for (auto& range : m_layout.ranges) {
        if (range.crc) {
            range.crc->positions[1] += m_layout.literals.size();
        }
    }
    const auto start = m_layout.sizeBytes;
    m_layout.addBytes(m_directory);
    const auto end = m_layout.sizeBytes;
    // The zip64 end record, its locator and the plain end record, which torch too always writes.
    m_layout.addBytes("PK\x06\x06"
        + zipFields({{44, 8}, {kZip64Version, 2}, {kZip64Version, 2}, {0, 4}, {0, 4}, {m_entries, 8},
            {m_entries, 8}, {end - start, 8}, {start, 8}}));
    m_layout.addBytes("PK\x06\x07" + zipFields({{0, 4}, {end, 8}, {1, 4}}));
    const auto shortCount = std::min<std::uint64_t>(m_entries, 0xffff);
    m_layout.addBytes("PK\x05\x06"
        + zipFields({{0, 2}, {0, 2}, {shortCount, 2}, {shortCount, 2},
            {std::min(end - start, kZipSeeExtra), 4}, {std::min(start, kZipSeeExtra), 4}, {0, 2}}));
    return std::move(m_layout);
}

} // namespace ckptview
