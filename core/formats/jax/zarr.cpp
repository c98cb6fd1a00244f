#include "core/formats/jax/zarr.h"

#include "core/formats/absence.h"
#include "core/formats/jax/flax_reader.h"
#include "core/formats/json.h"
#include "core/formats/pickle/numpy_dtype.h"
#include "core/io/byte_cursor.h"
#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/crc.h"
#include "core/io/decompressor.h"
#include "core/io/limits.h"
#include "core/io/text.h"
#include "core/model/chunk_grid.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>

namespace ckptview {

namespace {

struct ZarrDescription {
    Shape shape;
    DType dtype = DType::Unknown;
    std::string typeName;
    bool bigEndian = false;
    /// What lies under one key. With sharding that is several chunks and their index.
    Shape keyShape;
    Shape chunkShape;
    bool isSharded = false;
    bool indexHasCrc = false;
    bool indexIsFirst = false;
    std::optional<Compression> compression;
    /// A key is this, and then the position.
    std::string keyStart;
    std::string separator = ".";
    /// Without a fill value a writer cannot leave a chunk out.
    bool hasFill = false;
    bool fillsWithZeros = false;
    /// A feature that we do not read.
    std::string unread;

    void takeCompression(const std::string& name)
    {
        static const std::map<std::string, Compression> known{{"zstd", Compression::Zstd},
            {"gzip", Compression::Gzip}, {"zlib", Compression::Zlib}, {"bz2", Compression::Bzip2}};
        if (known.contains(name) && !compression) {
            compression = known.at(name);
        } else {
            unread = "codec " + name;
        }
    }

    void takeVersion2(Value json)
    {
        typeName = json["dtype"].is(Kind::Text) ? json["dtype"].text() : "record";
        dtype = jaxDTypeNamed(typeName);
        if (dtype == DType::Unknown) {
            const auto type = parseNumpyDType(typeName);
            dtype = type.dtype;
            bigEndian = type.bigEndian;
        }
        keyShape = chunkShape = json["chunks"].asShape("its chunks");
        separator = json["dimension_separator"].text() == "/" ? "/" : ".";
        if (!json["compressor"].is(Kind::None)) {
            takeCompression(json["compressor"]["id"].text());
        }
        if (json["filters"].size() > 0) {
            unread = "filter " + json["filters"].at(0)["id"].text();
        }
        if (json["order"].text() != "C" && shape.size() > 1) {
            unread = "order " + json["order"].text();
        }
    }

    void takeVersion3(Value json)
    {
        typeName = json["data_type"].label();
        dtype = jaxDTypeNamed(json["data_type"].text());
        keyShape = chunkShape = json["chunk_grid"]["configuration"]["chunk_shape"].asShape("its chunks");
        const auto encoding = json["chunk_key_encoding"];
        const auto& given = encoding["configuration"]["separator"].text();
        keyStart = encoding["name"].text() == "v2" ? "" : "c";
        separator = !given.empty() ? given.substr(0, 1) : keyStart.empty() ? "." : "/";
        auto codecs = json["codecs"];
        if (codecs.size() == 1 && codecs.at(0)["name"].text() == "sharding_indexed") {
            const auto sharding = codecs.at(0)["configuration"];
            isSharded = true;
            chunkShape = sharding["chunk_shape"].asShape("its inner chunks");
            indexIsFirst = sharding["index_location"].text() == "start";
            for (const auto codec : sharding["index_codecs"].list()) {
                if (codec["name"].text() == "crc32c") {
                    indexHasCrc = true;
                } else if (codec["configuration"]["endian"].text() != "little") {
                    unread = "index codec " + codec["name"].text();
                }
            }
            codecs = sharding["codecs"];
        }
        for (const auto codec : codecs.list()) {
            if (codec["name"].text() == "bytes") {
                bigEndian = codec["configuration"]["endian"].text() == "big";
            } else {
                takeCompression(codec["name"].text());
            }
        }
    }

    std::string keyAt(std::uint64_t position, const Shape& counts) const
    {
        std::string key;
        for (auto axis = counts.size(); axis-- > 0; position /= counts[axis]) {
            key.insert(0,
                fmt::format("{}{}", axis == 0 && keyStart.empty() ? "" : separator, position % counts[axis]));
        }
        return key.empty() && keyStart.empty() ? "0" : keyStart + key;
    }
};

ZarrDescription describeZarr(const ByteSource& text, bool isVersion3)
{
    const JsonDocument document(text.whole());
    const auto json = document.root();
    ZarrDescription zarr{json["shape"].asShape("its shape")};
    elementCount(zarr.shape);
    if (isVersion3) {
        zarr.takeVersion3(json);
    } else {
        zarr.takeVersion2(json);
    }
    const auto fill = json["fill_value"];
    const auto isZero = [](Value value) {
        return value.number() == 0.0 || (value.is(Kind::Bool) && !value.isTrue());
    };
    zarr.hasFill = !fill.is(Kind::None);
    zarr.fillsWithZeros = isZero(fill) || (isZero(fill.at(0)) && isZero(fill.at(1)));
    return zarr;
}

/// Finds and decodes the chunks of one array.
class ZarrChunks {
public:
    ZarrChunks(ZarrDescription zarr, std::unordered_map<std::uint64_t, SourcePtr> stored, bool mayFill)
        : m_zarr(std::move(zarr))
        , m_stored(std::move(stored))
        , m_mayFill(mayFill)
        , m_counts(chunkCounts(m_zarr.shape, m_zarr.chunkShape))
        , m_perKey(chunkCounts(m_zarr.keyShape, m_zarr.chunkShape))
        , m_chunkBytes(storedBytes(m_zarr.dtype, elementCount(m_zarr.chunkShape)))
    {
        for (std::size_t axis = 0; axis < m_counts.size(); ++axis) {
            if (m_zarr.keyShape[axis] % m_zarr.chunkShape[axis] != 0) {
                throw FormatError("its inner chunks do not tile its shards");
            }
        }
        limits::require(elementCount(m_perKey), limits::kHeaderBytes / 16, "the number of chunks in a shard");
        // A device's share may be gigabytes. A few of those side by side are decoded as they are read.
        m_isStreamed = m_zarr.compression && m_chunkBytes > 1 << 20
            && (m_counts.empty() || elementCount(m_counts) / m_counts.front() <= 64);
    }

    bool isEncoded() const { return m_zarr.compression && !m_isStreamed; }

    Chunk chunkAt(std::uint64_t index)
    {
        auto bytes = storedAt(index);
        if (!bytes || !m_zarr.compression) {
            return {bytes};
        }
        if (!m_isStreamed) {
            return {nullptr, Decompressor::start(*m_zarr.compression, std::move(bytes))};
        }
        const std::scoped_lock lock(m_mutex);
        auto& stream = m_streams[index];
        if (!stream) {
            stream = decompressedSource(*m_zarr.compression, std::move(bytes), m_chunkBytes);
        }
        return {stream};
    }

private:
    SourcePtr storedAt(std::uint64_t index)
    {
        std::uint64_t key = 0;
        std::uint64_t inner = 0;
        const auto strides = rowMajorStrides(m_counts);
        for (std::size_t axis = 0; axis < m_counts.size(); ++axis) {
            const auto cell = index / strides[axis] % m_counts[axis];
            key = key * ceilDivide(m_counts[axis], m_perKey[axis]) + cell / m_perKey[axis];
            inner = inner * m_perKey[axis] + cell % m_perKey[axis];
        }
        const auto found = m_stored.find(key);
        if (found == m_stored.end() || !m_zarr.isSharded) {
            return found == m_stored.end() ? nullptr : found->second;
        }
        const auto& table = shardIndex(key, *found->second);
        const auto offset = loadAt<std::uint64_t>(table, 16 * inner);
        if (offset == UINT64_MAX && !m_mayFill) {
            throw FormatError("a shard lacks one of its chunks");
        }
        return offset == UINT64_MAX
            ? nullptr
            : sliceOf(found->second, offset, loadAt<std::uint64_t>(table, 16 * inner + 8));
    }

    /// A u64 offset and length for each chunk.
    const std::string& shardIndex(std::uint64_t key, const ByteSource& shard)
    {
        if (const std::scoped_lock lock(m_mutex); m_indexes.contains(key)) {
            return m_indexes.at(key);
        }
        const auto tableBytes = 16 * elementCount(m_perKey);
        const auto sizeBytes = tableBytes + (m_zarr.indexHasCrc ? 4 : 0);
        auto table = shard.readString(
            m_zarr.indexIsFirst ? 0 : shard.size() - std::min(sizeBytes, shard.size()), sizeBytes);
        if (limits::kVerifiesChecksums && m_zarr.indexHasCrc
            && crcOf(CrcKind::Castagnoli, std::as_bytes(std::span(table)).first(tableBytes))
                != loadAt<std::uint32_t>(table, tableBytes)) {
            throw FormatError(
                "the index of one of its shards does not match its checksum: the shard is cut or damaged");
        }
        const std::scoped_lock lock(m_mutex);
        return m_indexes.try_emplace(key, std::move(table)).first->second;
    }

    ZarrDescription m_zarr;
    std::unordered_map<std::uint64_t, SourcePtr> m_stored;
    bool m_mayFill;
    Shape m_counts;
    Shape m_perKey;
    std::uint64_t m_chunkBytes;
    bool m_isStreamed = false;
    std::mutex m_mutex;
    std::map<std::uint64_t, std::string> m_indexes;
    std::map<std::uint64_t, SourcePtr> m_streams;
};

Array zarrArray(ZarrReader& reader, const std::string& name, const ZarrDescription& zarr)
{
    const auto elements = elementCount(zarr.shape);
    if (zarr.dtype == DType::Unknown) {
        return undecodedJaxArray(zarr.typeName, zarr.shape, elements);
    }
    const auto unread = [&](const std::string& what) {
        return absentArray(zarr.dtype, zarr.shape, Absence::Unsupported,
            fmt::format("zarr's {} is not read", printable(what)));
    };
    if (!zarr.unread.empty()) {
        return unread(zarr.unread);
    }
    if (elements == 0) {
        return stridedArray(zarr.dtype, zarr.shape, {memorySource({})});
    }

    const bool mayFill = zarr.hasFill && !reader.storesEveryChunk;
    const auto counts = chunkCounts(zarr.shape, zarr.keyShape);
    const auto keyElements = elementCount(zarr.keyShape);
    std::unordered_map<std::uint64_t, SourcePtr> stored;
    std::uint64_t unstoredElements = 0;
    for (std::uint64_t i = 0, count = elementCount(counts); i < count; ++i) {
        throwIfCancelled();
        limits::require(++reader.chunksSought, limits::kObjects, "the number of chunks");
        const auto key = zarr.keyAt(i, counts);
        if (auto bytes = reader.keys.find(childPath(name, key))) {
            if (bytes->size() == 0
                || (!zarr.compression && !zarr.isSharded
                    && bytes->size() < storedBytes(zarr.dtype, keyElements))) {
                throw TruncatedError(fmt::format("its chunk {} ends early", key));
            }
            stored[i] = std::move(bytes);
        } else if (!mayFill) {
            reader.missingKeys.push_back(printable(childPath(name, key)));
            throw FormatError(fmt::format("its chunk {} is missing", key));
        } else {
            unstoredElements += std::min(keyElements, elements);
            limits::require(unstoredElements, limits::kUnstoredElements, "the number of unstored elements");
        }
    }
    if (unstoredElements > 0 && !zarr.fillsWithZeros) {
        return unread("fill value other than zero");
    }
    if (unstoredElements > 0) {
        reader.filledArrays.push_back(printable(name));
    }
    const auto chunks = std::make_shared<ZarrChunks>(zarr, std::move(stored), mayFill && zarr.fillsWithZeros);
    auto source = chunkedSource({zarr.shape, zarr.chunkShape, elementBytes(zarr.dtype),
        [chunks](std::uint64_t index) { return chunks->chunkAt(index); }, chunks->isEncoded()});
    return stridedArray(zarr.dtype, zarr.shape, {.source = std::move(source), .bigEndian = zarr.bigEndian});
}

} // namespace

std::vector<std::string> ZarrReader::descriptionKeys(const std::string& name)
{
    return {childPath(name, ".zarray"), childPath(name, "zarr.json")};
}

Array ZarrReader::read(const std::string& name)
{
    std::optional<ZarrDescription> zarr;
    try {
        std::optional<std::string> fault;
        for (const auto& key : descriptionKeys(name)) {
            try {
                if (const auto text = zarr ? nullptr : keys.find(key)) {
                    zarr = describeZarr(*text, key.ends_with(".json"));
                }
            } catch (const FormatError& error) {
                fault = fault.value_or(error.what());
            }
        }
        if (zarr) {
            return zarrArray(*this, name, *zarr);
        }
        if (!fault) {
            missingKeys.push_back(printable(name));
        }
        return shapelessArray(
            Absence::Unreadable, fault ? "its description cannot be read: " + *fault : "it is missing");
    } catch (const FormatError& error) {
        const auto why = absenceAfter(error);
        return zarr ? absentArray(zarr->dtype, zarr->shape, why, error.what())
                    : shapelessArray(why, error.what());
    }
}

} // namespace ckptview
