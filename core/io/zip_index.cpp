#include "core/io/zip_index.h"

#include "core/io/byte_cursor.h"
#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/inflate.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <zip.h>

#include <atomic>
#include <exception>

namespace ckptview {
namespace {

// Local header: signature | version | flags | method | time | crc | stored | size | name | extra
// offset:       0           4         6       8        10     14    18       22     26     28
constexpr std::string_view kLocalSignature = "PK\x03\x04";
constexpr std::string_view kDescriptorSignature = "PK\x07\x08";
constexpr std::uint64_t kLocalHeaderBytes = 30;

/// Of its ASCII letters and digits alone, since tools disagree on slashes and encodings.
std::uint32_t hashOfZipName(std::string_view name)
{
    std::string plain(name);
    std::erase_if(plain, [](char c) { return c < '0' || c > 'z' || c == '\\'; });
    return static_cast<std::uint32_t>(std::hash<std::string>()(plain));
}

/// An entry's stored bytes. Its local header is read on first use, so that listing stays cheap.
class StoredBytes final : public ByteSource {
public:
    void place(
        const ByteSource& archive, std::uint64_t headerOffset, std::uint64_t sizeBytes, std::string_view name)
    {
        m_archive = &archive;
        m_headerOffset = headerOffset;
        m_size = sizeBytes;
        m_nameHash = hashOfZipName(name);
        m_nameBytes = static_cast<std::uint16_t>(name.size());
    }
    std::uint64_t size() const override { return m_size; }
    void prefetch(std::span<const ByteRange> ranges) const override
    {
        // The header's length is not known yet; torch pads it to 64 bytes.
        const auto slack = kLocalHeaderBytes + m_nameBytes + 128;
        std::vector<ByteRange> shifted(ranges.begin(), ranges.end());
        for (auto& range : shifted) {
            range = {m_headerOffset + range.offset, range.sizeBytes + slack};
        }
        m_archive->prefetch(shifted);
    }
    std::string contentKey() const override
    {
        const auto key = m_archive->contentKey();
        return key.empty() ? key : fmt::format("{} entry {}", key, m_headerOffset);
    }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        if (m_dataOffset == 0) {
            const auto header = m_archive->readString(m_headerOffset, kLocalHeaderBytes + m_nameBytes);
            const auto nameBytes = loadAt<std::uint16_t>(header, 26);
            // No checksum covers a name, but it is stored twice.
            if (!header.starts_with(kLocalSignature)
                || m_nameHash
                    != hashOfZipName(nameBytes == m_nameBytes
                            ? header.substr(kLocalHeaderBytes)
                            : m_archive->readString(m_headerOffset + kLocalHeaderBytes, nameBytes))) {
                throw FormatError(m_headerOffset, "a zip entry's header is damaged");
            }
            m_dataOffset = m_headerOffset + kLocalHeaderBytes + nameBytes + loadAt<std::uint16_t>(header, 28);
        }
        m_archive->read(m_dataOffset + offset, out);
    }

    const ByteSource* m_archive = nullptr;
    std::uint64_t m_headerOffset = 0;
    std::uint64_t m_size = 0;
    std::uint32_t m_nameHash = 0;
    std::uint16_t m_nameBytes = 0;
    mutable std::atomic<std::uint64_t> m_dataOffset = 0;
};

/// One allocation for all, in half the room of one for each.
struct StoredEntries {
    SourcePtr archive;
    std::vector<StoredBytes> entries;
};

/// Fails on reading, so that one bad entry costs only itself.
class RefusedBytes final : public ByteSource {
public:
    RefusedBytes(std::uint64_t sizeBytes, std::string reason)
        : m_size(sizeBytes)
        , m_reason(std::move(reason))
    {
    }
    std::uint64_t size() const override { return m_size; }

private:
    void readInside(std::uint64_t /*offset*/, std::span<std::byte> /*out*/) const override
    {
        throw FormatError(m_reason);
    }

    std::uint64_t m_size;
    std::string m_reason;
};

SourcePtr contentOf(const std::string& name, SourcePtr stored, unsigned method, std::uint64_t sizeBytes)
{
    try {
        if (method == ZIP_CM_STORE) {
            return stored;
        }
        if (method == ZIP_CM_DEFLATE) {
            return inflatedSource(std::move(stored), sizeBytes);
        }
        throw FormatError(
            fmt::format("compression method {} is not supported; zip it again with deflate", method));
    } catch (const FormatError& error) {
        return std::make_shared<RefusedBytes>(
            std::min(sizeBytes, limits::kInflatedBytes), fmt::format("zip entry {}: {}", name, error.what()));
    }
}

/// libzip's view of a ByteSource. libzip has no call for where an entry lies, but opening one seeks
/// to its local header; while `probing`, we note that seek and refuse it.
struct LibzipStream {
    const ByteSource* source = nullptr;
    std::uint64_t offset = 0;
    bool probing = false;
    std::optional<std::uint64_t> probedOffset;
    std::exception_ptr failure;
    zip_error_t error{};
    /// libzip asks for each field of a long directory by itself.
    std::string buffer;
    std::uint64_t bufferStart = 0;

    zip_int64_t read(void* data, zip_uint64_t length)
    {
        try {
            throwIfCancelled();
            length = std::min(length, source->size() - offset);
            if (offset < bufferStart || offset + length > bufferStart + buffer.size()) {
                buffer = source->readString(
                    offset, std::min(std::max<std::uint64_t>(length, 256 << 10), source->size() - offset));
                bufferStart = offset;
            }
            std::memcpy(data, buffer.data() + (offset - bufferStart), length);
        } catch (...) {
            failure = std::current_exception();
            return -1;
        }
        offset += length;
        return static_cast<zip_int64_t>(length);
    }

    zip_int64_t seek(void* data, zip_uint64_t length)
    {
        const auto target = zip_source_seek_compute_offset(offset, source->size(), data, length, &error);
        if (target < 0) {
            return -1;
        }
        if (probing) {
            probedOffset = static_cast<std::uint64_t>(target);
            return -1;
        }
        offset = static_cast<std::uint64_t>(target);
        return 0;
    }

    static zip_int64_t call(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command)
    {
        auto& stream = *static_cast<LibzipStream*>(self);
        switch (command) {
        case ZIP_SOURCE_READ: return stream.read(data, length);
        case ZIP_SOURCE_SEEK: return stream.seek(data, length);
        case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(stream.offset);
        case ZIP_SOURCE_STAT: {
            auto* status = static_cast<zip_stat_t*>(data);
            status->size = stream.source->size();
            status->valid |= ZIP_STAT_SIZE;
            return sizeof(zip_stat_t);
        }
        case ZIP_SOURCE_ERROR: return zip_error_to_data(&stream.error, data, length);
        case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
        default: return 0;
        }
    }
};

/// libzip allocates by the count in the zip64 end record, so it must not see a forged one.
void requirePlausibleCount(const ByteSource& archive, const std::string& tail)
{
    for (auto at = tail.find("PK\x06\x07"); at != std::string::npos && at + 16 <= tail.size();
        at = tail.find("PK\x06\x07", at + 1)) {
        const auto record = loadAt<std::uint64_t>(tail, at + 8);
        if (record > archive.size() || archive.size() - record < 56) {
            continue;
        }
        if (const auto fields = archive.readString(record, 56); fields.starts_with("PK\x06\x06")) {
            limits::require(loadAt<std::uint64_t>(fields, 32), limits::kTensors, "the number of zip entries");
        }
    }
}

struct DataDescriptor {
    std::uint64_t storedBytes = 0;
    std::uint64_t sizeBytes = 0;
    std::uint32_t crc = 0;
    std::uint64_t end = 0;
};

/// The descriptor that closes `storedBytes` of data at `start`, if there is one.
std::optional<DataDescriptor> descriptorAfter(
    const ByteSource& archive, std::uint64_t start, std::uint64_t storedBytes)
{
    if (storedBytes > archive.size() - start) {
        return std::nullopt;
    }
    const auto at = start + storedBytes;
    const auto bytes = archive.readString(at, std::min<std::uint64_t>(26, archive.size() - at));
    if (bytes.size() < 16 || !bytes.starts_with(kDescriptorSignature)) {
        return std::nullopt;
    }
    const auto crc = loadAt<std::uint32_t>(bytes, 4);
    // The sizes take 4 or 8 bytes each; only where the next record starts tells which.
    const bool narrow =
        std::string_view("PK").starts_with(bytes.substr(16, 2)) && loadAt<std::uint32_t>(bytes, 12) != 0;
    if (narrow && loadAt<std::uint32_t>(bytes, 8) == storedBytes) {
        return DataDescriptor{storedBytes, loadAt<std::uint32_t>(bytes, 12), crc, at + 16};
    }
    if (loadAt<std::uint32_t>(bytes, 8) == storedBytes && loadAt<std::uint32_t>(bytes, 12) == 0
        && bytes.substr(16, 2) == "PK" && storedBytes < 8) {
        return DataDescriptor{storedBytes, 0, crc, at + 16};
    }
    if (bytes.size() >= 24 && loadAt<std::uint64_t>(bytes, 8) == storedBytes) {
        return DataDescriptor{storedBytes, loadAt<std::uint64_t>(bytes, 16), crc, at + 24};
    }
    return std::nullopt;
}

std::optional<DataDescriptor> searchDescriptor(const ByteSource& archive, std::uint64_t start)
{
    for (std::uint64_t at = start, step = 4096; at < archive.size();
        at += step, step = std::min<std::uint64_t>(2 * step, 1 << 20)) {
        throwIfCancelled();
        const auto block = archive.readString(at, std::min(step + 3, archive.size() - at));
        for (auto hit = block.find(kDescriptorSignature); hit != std::string::npos;
            hit = block.find(kDescriptorSignature, hit + 1)) {
            if (const auto found = descriptorAfter(archive, start, at + hit - start)) {
                return found;
            }
        }
    }
    return std::nullopt;
}

DataDescriptor sizesInHeader(std::string_view header, std::string_view extra)
{
    DataDescriptor sizes{loadAt<std::uint32_t>(header, 18), loadAt<std::uint32_t>(header, 22),
        loadAt<std::uint32_t>(header, 14)};
    for (std::size_t at = 0; at + 20 <= extra.size(); at += 4 + loadAt<std::uint16_t>(extra, at + 2)) {
        if (loadAt<std::uint16_t>(extra, at) == 1 && sizes.sizeBytes == UINT32_MAX) {
            sizes.sizeBytes = loadAt<std::uint64_t>(extra, at + 4);
            sizes.storedBytes = loadAt<std::uint64_t>(extra, at + 12);
        }
    }
    return sizes;
}

} // namespace

std::optional<ZipIndex> ZipIndex::fromDirectory(const SourcePtr& archive)
{
    const auto tailBytes = std::min<std::uint64_t>(archive->size(), 66'000);
    const auto tail = archive->readString(archive->size() - tailBytes, tailBytes);
    requirePlausibleCount(*archive, tail);
    LibzipStream stream{.source = archive.get()};
    zip_source_t* source = zip_source_function_create(&LibzipStream::call, &stream, nullptr);
    if (source == nullptr) {
        throw std::bad_alloc();
    }
    zip_error_t fault{};
    const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(
        zip_open_from_source(source, ZIP_RDONLY, &fault), &zip_discard);
    if (!zip) {
        zip_source_free(source);
        if (stream.failure) {
            std::rethrow_exception(stream.failure);
        }
        // A directory that there was no room for is not a damaged one.
        if (fault.zip_err == ZIP_ER_MEMORY) {
            throw std::bad_alloc();
        }
        return std::nullopt;
    }

    ZipIndex index;
    if (const auto end = tail.rfind("PK\x05\x06"); end != std::string::npos && end + 22 <= tail.size()) {
        index.m_trailingBytes = tail.size()
            - std::min<std::size_t>(tail.size(), end + 22 + loadAt<std::uint16_t>(tail, end + 20));
    }
    stream.probing = true;
    const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(zip.get(), 0));
    index.m_entries.reserve(count);
    const auto all = std::make_shared<StoredEntries>(StoredEntries{archive, std::vector<StoredBytes>(count)});
    for (zip_uint64_t i = 0; i < count; ++i) {
        throwIfCancelled();
        zip_stat_t status{};
        if (zip_stat_index(zip.get(), i, ZIP_FL_ENC_RAW, &status) != 0 || status.name == nullptr) {
            return std::nullopt;
        }
        if (status.encryption_method != ZIP_EM_NONE) {
            throw FormatError("this zip is protected by a password; unpack it first");
        }
        stream.probedOffset.reset();
        if (zip_file_t* file = zip_fopen_index(zip.get(), i, ZIP_FL_COMPRESSED)) {
            zip_fclose(file);
        } else if (zip_get_error(zip.get())->zip_err == ZIP_ER_MEMORY) {
            throw std::bad_alloc();
        }
        SourcePtr stored;
        if (status.comp_size == 0) {
            stored = memorySource({});
        } else if (stream.probedOffset && status.comp_size <= archive->size()) {
            all->entries[i].place(*archive, *stream.probedOffset, status.comp_size, status.name);
            stored = {all, &all->entries[i]};
        } else {
            return std::nullopt;
        }
        index.add({status.name, contentOf(status.name, stored, status.comp_method, status.size), status.crc,
            false, status.size});
    }
    return index;
}

ZipIndex ZipIndex::fromLocalHeaders(const SourcePtr& archive, const SizeHint& hint, std::size_t mostEntries)
{
    ZipIndex index;
    index.m_lacksDirectory = true;
    ByteCursor cursor(*archive);
    while (cursor.remainingBytes() >= kLocalHeaderBytes && index.m_entries.size() < mostEntries) {
        const auto header = cursor.readString(kLocalHeaderBytes);
        const std::uint64_t nameBytes = loadAt<std::uint16_t>(header, 26);
        const std::uint64_t extraBytes = loadAt<std::uint16_t>(header, 28);
        if (!header.starts_with(kLocalSignature) || nameBytes + extraBytes > cursor.remainingBytes()) {
            break;
        }
        const auto name = cursor.readString(nameBytes);
        const auto method = loadAt<std::uint16_t>(header, 8);
        const auto declared = sizesInHeader(header, cursor.readString(extraBytes));
        const auto start = cursor.offset();
        const auto available = cursor.remainingBytes();

        std::optional<DataDescriptor> sizes;
        auto expectedBytes = declared.sizeBytes;
        bool isSpoilt = method != ZIP_CM_STORE;
        if (const bool sizesFollow = (loadAt<std::uint16_t>(header, 6) & 8) != 0; !sizesFollow) {
            if (declared.storedBytes <= available) {
                sizes = DataDescriptor{
                    declared.storedBytes, declared.sizeBytes, declared.crc, start + declared.storedBytes};
            }
        } else if (const auto hinted = hint && method == ZIP_CM_STORE ? hint(name) : std::nullopt) {
            expectedBytes = *hinted;
            sizes = descriptorAfter(*archive, start, *hinted);
            if (!sizes && *hinted < available && available - *hinted >= 24) {
                sizes = searchDescriptor(*archive, start);
                // Data that runs on where its descriptor should be was never written: a download
                // that stopped in a file of full size leaves zeros.
                isSpoilt = true;
            }
        } else {
            sizes = searchDescriptor(*archive, start);
        }

        if (!sizes) {
            const auto survives = isSpoilt ? 0
                : expectedBytes > 0        ? std::min(expectedBytes, available)
                                           : available;
            index.add({name, sliceOf(archive, start, survives), 0, true, expectedBytes});
            break;
        }
        index.add(
            {name, contentOf(name, sliceOf(archive, start, sizes->storedBytes), method, sizes->sizeBytes),
                sizes->crc, false, sizes->sizeBytes});
        cursor.seek(sizes->end);
    }
    return index;
}

void ZipIndex::add(ZipEntry entry)
{
    std::ranges::replace(entry.name, '\\', '/');
    if (entry.name.ends_with('/') || entry.name.starts_with("__MACOSX/")) {
        return;
    }
    limits::require(m_entries.size(), limits::kTensors, "the number of zip entries");
    m_entries.push_back(std::move(entry));
    auto first = m_entries.size();
    if (2 * m_entries.size() > m_byName.size()) {
        m_byName.assign(4 * m_byName.size(), 0);
        first = 1;
    }
    for (auto number = first; number <= m_entries.size(); ++number) {
        if (auto& place = m_byName[placeOf(m_entries[number - 1].name)]; place == 0) {
            place = static_cast<std::uint32_t>(number);
        }
    }
}

std::size_t ZipIndex::placeOf(std::string_view name) const
{
    const auto mask = m_byName.size() - 1;
    auto place = std::hash<std::string_view>()(name) & mask;
    while (m_byName[place] != 0 && m_entries[m_byName[place] - 1].name != name) {
        place = (place + 1) & mask;
    }
    return place;
}

const ZipEntry* ZipIndex::find(const std::string& name) const
{
    const auto number = m_byName[placeOf(name)];
    return number == 0 ? nullptr : &m_entries[number - 1];
}

std::optional<std::string> ZipIndex::folderHolding(std::string_view fileName) const
{
    std::optional<std::string> best;
    for (const auto& entry : m_entries) {
        if (lastPart(entry.name, '/') == fileName
            && (!best || entry.name.size() - fileName.size() < best->size())) {
            best = entry.name.substr(0, entry.name.size() - fileName.size());
        }
    }
    return best;
}

} // namespace ckptview
