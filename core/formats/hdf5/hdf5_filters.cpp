#include "core/formats/hdf5/hdf5_filters.h"

#include "core/io/byte_cursor.h"
#include "core/io/cancel.h"
#include "core/io/decompressor.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <libdeflate.h>

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace ckptview::hdf5 {
namespace {

constexpr std::uint64_t kLargestInflatedAtOnceBytes = 8 << 20;
constexpr std::uint64_t kFilterStepBytes = 256 << 10;

constexpr auto kUnreadFilters = std::to_array<std::pair<std::uint64_t, std::string_view>>(
    {{4, "szip"}, {5, "n-bit"}, {6, "scale-offset"}, {307, "bzip2"}, {32000, "lzf"}, {32001, "blosc"},
        {32004, "lz4"}, {32008, "bitshuffle"}, {32013, "zfp"}, {32015, "zstd"}, {32026, "blosc2"}});

/// `width` is a constant in the usual calls, which lets the compiler use vectors.
[[gnu::always_inline]] inline void interleave(
    const std::byte* __restrict planes, std::size_t count, std::size_t width, std::byte* __restrict out)
{
    for (std::size_t i = 0; i < count; ++i) {
        for (std::size_t plane = 0; plane < width; ++plane) {
            out[i * width + plane] = planes[plane * count + i];
        }
    }
}

/// The stored bytes are all first bytes, then all second bytes, and so on; a remainder follows as it is.
class UnshuffledSource final : public ByteSource {
public:
    UnshuffledSource(SourcePtr planes, std::uint64_t width)
        : m_planes(std::move(planes))
        , m_width(width)
    {
    }
    std::uint64_t size() const override { return m_planes->size(); }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        const auto elements = size() / m_width;
        std::vector<std::byte> planes;
        while (!out.empty() && offset < elements * m_width) {
            const auto first = offset / m_width;
            const auto count = std::min({out.size() / m_width, kFilterStepBytes / m_width, elements - first});
            auto length = count * m_width;
            if (count == 0 || offset % m_width != 0) {
                length = 1;
                m_planes->read(offset % m_width * elements + first, out.first(1));
            } else {
                planes.resize(length);
                for (std::uint64_t plane = 0; plane < m_width; ++plane) {
                    m_planes->read(plane * elements + first, std::span(planes).subspan(plane * count, count));
                }
                switch (m_width) {
                case 2: interleave(planes.data(), count, 2, out.data()); break;
                case 4: interleave(planes.data(), count, 4, out.data()); break;
                default: interleave(planes.data(), count, m_width, out.data());
                }
            }
            offset += length;
            out = out.subspan(length);
        }
        m_planes->read(offset, out);
    }

    SourcePtr m_planes;
    std::uint64_t m_width;
};

SourcePtr withoutFletcherSum(const SourcePtr& stored)
{
    constexpr std::uint64_t kModulus = 65535;
    if (stored->size() < 4) {
        throw WrongFletcherSum();
    }
    const auto sizeBytes = stored->size() - 4;
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    for (std::uint64_t done = 0; done < sizeBytes; done += kFilterStepBytes) {
        throwIfCancelled();
        // The string's closing zero completes an odd last word.
        const auto bytes = stored->readString(done, std::min(kFilterStepBytes, sizeBytes - done));
        const auto* data = reinterpret_cast<const unsigned char*>(bytes.c_str());
        for (std::size_t i = 0; i < bytes.size(); i += 2) {
            low += (std::uint64_t{data[i]} << 8) | data[i + 1];
            high += low;
        }
        low %= kModulus;
        high %= kModulus;
    }
    const auto sum = loadAt<std::uint32_t>(stored->readString(sizeBytes, 4), 0);
    if ((sum & 0xffff) % kModulus != low || (sum >> 16) % kModulus != high) {
        throw WrongFletcherSum();
    }
    return sliceOf(stored, 0, sizeBytes);
}

SourcePtr inflatedAtOnce(const ByteSource& stored, std::uint64_t sizeBytes)
{
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!decompressor) {
        throw std::bad_alloc();
    }
    const auto packed = stored.whole();
    std::string bytes(sizeBytes, '\0');
    if (libdeflate_zlib_decompress(
            decompressor.get(), packed.data(), packed.size(), bytes.data(), bytes.size(), nullptr)
        != LIBDEFLATE_SUCCESS) {
        throw FormatError("a chunk's compressed data is damaged");
    }
    return memorySource(std::move(bytes));
}

} // namespace

std::vector<Filter> readFilters(Fields message)
{
    const bool isOld = message.byte() == 1;
    std::vector<Filter> filters(message.byte());
    limits::require(filters.size(), 32, "the number of filters");
    message.skip(isOld ? 6 : 0);
    for (auto& filter : filters) {
        const auto id = message.number(2);
        const auto nameBytes = isOld || id >= 256 ? message.number(2) : 0;
        message.skip(2);
        const auto count = message.number(2);
        const auto name = message.bytes(nameBytes);
        auto settings = message.part(4 * (count + (isOld ? count % 2 : 0)));
        if (id < Filter::Deflate || id > Filter::Fletcher32) {
            const auto* known =
                std::ranges::find(kUnreadFilters, id, &decltype(kUnreadFilters)::value_type::first);
            throw UnreadFeature(fmt::format("the HDF5 filter {} ({})", id,
                known != kUnreadFilters.end() ? std::string(known->second)
                    : name.empty()            ? "unnamed"
                                   : printable(name.substr(0, std::min<std::size_t>(name.find('\0'), 60)))));
        }
        filter = {static_cast<Filter::Id>(id), id == Filter::Shuffle ? settings.number(4) : 1};
    }
    if (std::ranges::count(filters, Filter::Deflate, &Filter::id) > 1
        || std::ranges::count(filters, Filter::Shuffle, &Filter::id) > 1) {
        throw UnreadFeature("one HDF5 filter twice");
    }
    return filters;
}

Chunk unfiltered(
    SourcePtr stored, const std::vector<Filter>& filters, std::uint64_t skipped, std::uint64_t chunkBytes)
{
    std::vector<Filter> applied;
    for (std::size_t i = 0; i < filters.size(); ++i) {
        if ((skipped >> i & 1) == 0) {
            applied.push_back(filters[i]);
        }
    }
    while (!applied.empty()) {
        const auto filter = applied.back();
        applied.pop_back();
        const auto sizeBytes = chunkBytes + 4 * std::ranges::count(applied, Filter::Fletcher32, &Filter::id);
        if (filter.id == Filter::Fletcher32) {
            stored = withoutFletcherSum(stored);
        } else if (filter.id == Filter::Shuffle) {
            stored = filter.elementBytes < 2
                ? stored
                : std::make_shared<UnshuffledSource>(stored, filter.elementBytes);
        } else if (sizeBytes <= kLargestInflatedAtOnceBytes) {
            stored = inflatedAtOnce(*stored, sizeBytes);
        } else if (applied.empty()) {
            return {nullptr, Decompressor::start(Compression::Zlib, stored)};
        } else {
            stored = decompressedSource(Compression::Zlib, stored, sizeBytes);
        }
    }
    return {std::move(stored)};
}

} // namespace ckptview::hdf5
