#include "core/formats/jax/ocdbt.h"

#include "core/io/byte_cursor.h"
#include "core/io/checked.h"
#include "core/io/compression.h"
#include "core/io/crc.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace ckptview {

namespace {

constexpr std::string_view kManifestMagic = "\x0c\xdb\x3a\x2a";
constexpr std::string_view kTreeNodeMagic = "\x0c\xdb\x20\xde";

/// magic, u64 length, varint version, varint compression, body, CRC-32C
SourcePtr bodyOfRecord(const ByteSource& record, std::string_view magic)
{
    const auto bytes = record.whole();
    if (bytes.size() < 18 || !bytes.starts_with(magic)) {
        throw FormatError("it does not start as an OCDBT record does");
    }
    if (const auto length = loadAt<std::uint64_t>(bytes, 4); length != bytes.size()) {
        throw FormatError(
            fmt::format("a record of {} says that it has {}", counted(bytes.size(), "byte"), length));
    }
    const auto end = bytes.size() - 4;
    if (limits::kVerifiesChecksums
        && crcOf(CrcKind::Castagnoli, std::as_bytes(std::span(bytes)).first(end))
            != loadAt<std::uint32_t>(bytes, end)) {
        throw FormatError("a record does not match its checksum");
    }
    if (bytes[12] != 0 || (bytes[13] != 0 && bytes[13] != 1)) {
        throw FormatError("it is of a later version of OCDBT than ckptview reads");
    }
    auto body = memorySource(bytes.substr(14, end - 14));
    return bytes[13] == 0 ? body : memorySource(decompress(Compression::Zstd, body, limits::kTextBytes));
}

using Column = std::vector<std::uint64_t>;

/// Lists are stored field by field.
Column readColumn(ByteCursor& cursor, std::uint64_t count)
{
    limits::require(count, limits::kObjects, "the length of a list");
    Column column;
    while (column.size() < count) {
        column.push_back(cursor.readVarint());
    }
    return column;
}

struct DataFileName {
    std::string path;
    /// How much of it leads the paths in the nodes that the file holds.
    std::size_t baseBytes = 0;
};
using DataFilePtr = std::shared_ptr<const DataFileName>;

/// A run of a data file, or without one the bytes themselves.
struct OcdbtPlace {
    DataFilePtr file;
    ByteRange range;
    SourcePtr bytes;
};

struct OcdbtIndex {
    StoredKeys files;
    std::unordered_map<std::string, OcdbtPlace> places;
    std::string fault;

    SourcePtr bytesAt(const OcdbtPlace& place) const
    {
        const auto bytes = place.file ? files.find(place.file->path) : place.bytes;
        if (!bytes) {
            throw FormatError(
                ErrorKind::Missing, fmt::format("the file {} is missing", printable(place.file->path)));
        }
        if (const auto end = checkedSum(place.range.offset, place.range.sizeBytes);
            place.file && end > bytes->size()) {
            throw TruncatedError(fmt::format("the file {} ends at least {} early",
                printable(place.file->path), counted(end - bytes->size(), "byte")));
        }
        return sliceOf(bytes, place.range.offset, place.range.sizeBytes);
    }
};

class OcdbtWalk {
public:
    explicit OcdbtWalk(OcdbtIndex& index)
        : m_index(index)
    {
    }

    void readStore(const std::string& folder)
    {
        const auto name = folder + "manifest.ocdbt";
        try {
            const auto file = m_index.files.find(name);
            if (!file) {
                throw FormatError("it is missing");
            }
            readManifest(*file, folder);
        } catch (const FormatError& error) {
            throw FormatError(fmt::format("{}: {}", name, error.what()));
        }
        while (!m_pending.empty()) {
            const auto level = std::exchange(m_pending, {});
            std::vector<std::string> paths;
            std::ranges::transform(
                level, std::back_inserter(paths), [](const Node& node) { return node.place.file->path; });
            m_index.files.expect(paths);
            for (const auto& node : level) {
                try {
                    readNode(node);
                } catch (const FormatError& error) {
                    m_index.fault = error.kind() == ErrorKind::Missing
                        ? error.what()
                        : fmt::format("in {}, {}", printable(node.place.file->path), error.what());
                    spend(0);
                }
            }
        }
    }

    const std::set<std::string>& usedFiles() const { return m_usedFiles; }

private:
    struct Node {
        OcdbtPlace place;
        unsigned height = 0;
        /// What its keys leave out.
        std::string prefix;
    };

    void spend(std::uint64_t sizeBytes)
    {
        m_spentBytes += sizeBytes;
        limits::require(m_spentBytes, 8 * limits::kTextBytes, "the size in bytes of an index");
    }

    /// Each text shares its start with the one before. `third` is a further column before the texts' tails.
    std::vector<std::string> readTexts(ByteCursor& cursor, Column* third)
    {
        const auto count = cursor.readVarint();
        const auto shared = readColumn(cursor, count - std::min<std::uint64_t>(count, 1));
        const auto tails = readColumn(cursor, count);
        if (third != nullptr) {
            *third = readColumn(cursor, count);
        }
        std::vector<std::string> texts;
        for (std::string text; texts.size() < count; texts.push_back(text)) {
            const auto i = texts.size();
            const auto kept = i == 0 ? 0 : shared[i - 1];
            if (kept > text.size() || tails[i] > 0xffff - kept
                || (third != nullptr && (*third)[i] > kept + tails[i])) {
                throw FormatError("the lengths of a key do not fit together");
            }
            text.resize(kept);
            text += cursor.readString(tails[i]);
            spend(text.size() + 200);
        }
        return texts;
    }

    std::vector<DataFilePtr> readFileTable(ByteCursor& cursor, const std::string& base)
    {
        Column baseBytes;
        std::vector<DataFilePtr> table;
        for (const auto& path : readTexts(cursor, &baseBytes)) {
            spend(base.size());
            table.push_back(std::make_shared<const DataFileName>(
                DataFileName{base + path, base.size() + baseBytes[table.size()]}));
        }
        return table;
    }

    /// Files, offsets and, unless they are given, lengths.
    static std::vector<OcdbtPlace> readPlaces(ByteCursor& cursor, const std::vector<DataFilePtr>& table,
        std::uint64_t count, const Column* lengths = nullptr)
    {
        const auto files = readColumn(cursor, count);
        const auto offsets = readColumn(cursor, count);
        const auto sizes = lengths != nullptr ? *lengths : readColumn(cursor, count);
        std::vector<OcdbtPlace> places;
        for (std::size_t i = 0; i < count; ++i) {
            if (files[i] >= table.size()) {
                throw FormatError(
                    fmt::format("it refers to data file {}, but names {}", files[i], table.size()));
            }
            places.push_back({table[files[i]], {offsets[i], sizes[i]}});
        }
        return places;
    }

    void readManifest(const ByteSource& file, const std::string& folder)
    {
        const auto body = bodyOfRecord(file, kManifestMagic);
        // A UUID, the kind, two limits, the arity of the tree of versions, and the compression with its
        // level.
        ByteCursor cursor(*body, 16);
        if (readColumn(cursor, 3).front() != 0) {
            throw FormatError("numbered manifests are not read");
        }
        cursor.skip(1);
        cursor.skip(cursor.readVarint() == 0 ? 0 : 4);
        const auto table = readFileTable(cursor, folder);
        const auto count = readColumn(cursor, cursor.readVarint()).size();
        const auto heights = cursor.readString(count);
        const auto roots = readPlaces(cursor, table, count);
        if (!roots.empty() && roots.back().range.offset != UINT64_MAX) {
            m_pending.push_back({roots.back(), static_cast<unsigned char>(heights.back())});
        }
    }

    void readNode(const Node& node)
    {
        const auto& file = *node.place.file;
        if (!m_seen.emplace(file.path, node.place.range.offset).second) {
            throw FormatError("the tree leads to one node twice");
        }
        m_usedFiles.insert(file.path);
        const auto body = bodyOfRecord(*m_index.bytesAt(node.place), kTreeNodeMagic);
        spend(body->size());
        ByteCursor cursor(*body);
        if (cursor.read<std::uint8_t>() != node.height) {
            throw FormatError("a node is not at the height that the one above it gives");
        }
        const auto table = readFileTable(cursor, file.path.substr(0, file.baseBytes));
        Column commonBytes;
        const auto keys = readTexts(cursor, node.height > 0 ? &commonBytes : nullptr);
        spend(keys.size() * node.prefix.size());
        if (node.height > 0) {
            const auto children = readPlaces(cursor, table, keys.size());
            for (std::size_t i = 0; i < keys.size(); ++i) {
                m_pending.push_back(
                    {children[i], node.height - 1, node.prefix + keys[i].substr(0, commonBytes[i])});
            }
            return;
        }

        const auto lengths = readColumn(cursor, keys.size());
        const auto isElsewhere = readColumn(cursor, keys.size());
        Column farLengths;
        for (std::size_t i = 0; i < keys.size(); ++i) {
            if (isElsewhere[i] != 0) {
                farLengths.push_back(lengths[i]);
            }
        }
        const auto far = readPlaces(cursor, table, farLengths.size(), &farLengths);
        for (std::size_t i = 0, nextFar = 0; i < keys.size(); ++i) {
            if (isElsewhere[i] != 0) {
                m_usedFiles.insert(far[nextFar].file->path);
                m_index.places[node.prefix + keys[i]] = far[nextFar++];
            } else {
                cursor.skip(lengths[i]);
                m_index.places[node.prefix + keys[i]] = {
                    nullptr, {cursor.offset() - lengths[i], lengths[i]}, body};
            }
        }
    }

    OcdbtIndex& m_index;
    std::vector<Node> m_pending;
    std::set<std::pair<std::string, std::uint64_t>> m_seen;
    std::set<std::string> m_usedFiles;
    std::uint64_t m_spentBytes = 0;
};

} // namespace

Ocdbt readOcdbt(const StoredKeys& files, const std::vector<std::string>& folders)
{
    const auto index = std::make_shared<OcdbtIndex>();
    index->files = files;
    OcdbtWalk walk(*index);
    for (const auto& folder : folders) {
        walk.readStore(folder);
    }

    Ocdbt store{.fault = index->fault};
    for (const auto& path : walk.usedFiles()) {
        if (!files.find(path)) {
            store.missingFiles.push_back(printable(path));
        }
    }
    store.keys.find = [index](const std::string& key) -> SourcePtr {
        const auto found = index->places.find(key);
        if (found == index->places.end() && !index->fault.empty()) {
            throw FormatError("a part of the index is lost: " + index->fault);
        }
        return found == index->places.end() ? nullptr : index->bytesAt(found->second);
    };
    return store;
}

} // namespace ckptview
