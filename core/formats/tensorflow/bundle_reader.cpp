#include "core/formats/tensorflow/bundle_reader.h"

#include "core/formats/absence.h"
#include "core/formats/proto_walker.h"
#include "core/formats/tensorflow/bundle_entry.h"
#include "core/formats/tensorflow/object_graph.h"
#include "core/formats/tensorflow/sorted_table.h"
#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

constexpr std::string_view kVariableSuffix = "/.ATTRIBUTES/VARIABLE_VALUE";
constexpr std::string_view kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";
/// Text is read at opening, as far as it is small enough to be settings and not data.
constexpr std::uint64_t kLargestBundleTextBytes = 64 << 10;
constexpr std::uint64_t kAllBundleTextBytes = 1 << 20;

/// Each string's length as a varint, a checksum of those, and the strings. The CRC covers the lengths as u32.
class BundleStrings final : public SelfCheckingSource {
public:
    BundleStrings(SourcePtr bytes, const BundleEntry& entry)
        : m_bytes(std::move(bytes))
        , m_count(elementCount(entry.shape))
        , m_crc(entry.crc)
    {
    }

    std::uint64_t size() const override { return m_bytes->size(); }

    bool holdsItsChecksums() const override
    {
        try {
            ByteCursor cursor(*m_bytes);
            std::uint32_t crc = 0;
            for (std::uint64_t i = 0; i < m_count; ++i) {
                const auto length = cursor.readVarint();
                crc = crcOf(CrcKind::Castagnoli,
                    std::as_bytes(std::span(&length, 1)).first(length > UINT32_MAX ? 8 : 4), crc);
            }
            while (!cursor.atEnd()) {
                const auto bytes =
                    cursor.readString(std::min<std::uint64_t>(cursor.remainingBytes(), 64 << 10));
                crc = crcOf(CrcKind::Castagnoli, std::as_bytes(std::span(bytes)), crc);
            }
            return crc == m_crc;
        } catch (const FormatError&) {
            return false;
        }
    }

    std::vector<std::string> strings() const
    {
        ByteCursor cursor(*m_bytes);
        std::vector<std::uint64_t> lengths;
        while (lengths.size() < m_count) {
            lengths.push_back(cursor.readVarint());
        }
        cursor.skip(4);
        std::vector<std::string> texts;
        texts.reserve(lengths.size());
        for (const auto length : lengths) {
            texts.push_back(cursor.readString(length));
        }
        return texts;
    }

private:
    void readInside(std::uint64_t offset, std::span<std::byte> out) const override
    {
        m_bytes->read(offset, out);
    }

    SourcePtr m_bytes;
    std::uint64_t m_count;
    std::uint32_t m_crc;
};

/// Nests the paths by their slashes. A variable has its slots under its own path, so from a name that is
/// itself a value the rest stays one key.
ValueId nestBundlePaths(std::vector<std::pair<std::string, ValueId>> leaves, Values& values)
{
    constexpr int kDeepest = 64;
    std::ranges::sort(leaves, naturalLess, &std::pair<std::string, ValueId>::first);
    std::unordered_map<std::string_view, ValueId> dicts;
    for (const auto& leaf : leaves) {
        dicts[leaf.first] = kNoValue;
    }
    const auto root = values.addDict();
    for (const auto& [path, value] : leaves) {
        auto dict = root;
        std::size_t start = 0;
        for (int depth = 0; depth < kDeepest; ++depth) {
            const auto end = path.find('/', start);
            if (end == std::string::npos || end == start) {
                break;
            }
            const auto [inner, isNew] = dicts.try_emplace(std::string_view(path).substr(0, end));
            if (isNew) {
                values.put(dict, path.substr(start, end - start), inner->second = values.addDict());
            } else if (inner->second == kNoValue) {
                break;
            }
            dict = inner->second;
            start = end + 1;
        }
        values.put(dict, path.substr(start), value);
    }
    return root;
}

class BundleReader {
public:
    BundleReader(const Input& input, Checkpoint& checkpoint)
        : m_input(input)
        , m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
    {
    }

    Parsed read(const ByteSource* savedModel)
    {
        readIndex();
        openDataFiles();
        std::vector<std::pair<std::string, ValueId>> leaves;
        for (const auto& [key, entry] : m_entries) {
            throwIfCancelled();
            if (key.starts_with('\0') || key == kObjectGraphKey) {
                continue;
            }
            const bool isVariable = key.ends_with(kVariableSuffix);
            const auto id = valueOf(key, entry);
            leaves.emplace_back(
                validUtf8(key.substr(0, key.size() - (isVariable ? kVariableSuffix.size() : 0))), id);
            if (m_values[id].is(Kind::Tensor)) {
                m_tensors[key] = id;
                // Such as a lookup table's keys.
                if (!isVariable && contains(key, "/.ATTRIBUTES/")) {
                    m_values.array(id).declared = Declared::Other;
                }
            }
        }
        readObjectGraph(savedModel);
        if (!m_opaque.empty()) {
            m_checkpoint.omissions.push_back({Omission::Type::UnreadFile,
                fmt::format("Listed as bytes, and not decoded: the long text or the iterator's state in {}.",
                    listed(m_opaque))});
        }
        return {nestBundlePaths(std::move(leaves), m_values)};
    }

private:
    struct DataFile {
        std::string name;
        SourcePtr bytes;
        /// Why it has none.
        std::string fault;
        std::uint64_t usedBytes = 0;
    };

    void readIndex()
    {
        auto table = readSortedTable(*m_input.bytes);
        const auto header = memorySource(table.entries[""]);
        ByteCursor cursor(*header);
        for (ProtoWalker fields(cursor); const auto field = fields.next();) {
            if (field->is(1, 2)) {
                throw FormatError("this is a TensorFlow checkpoint in one file, as before version 1.0, which "
                                  "ckptview does not read; restore and save it again");
            }
            m_fileCount = field->is(1, 0) ? field->value : m_fileCount;
            m_isBigEndian = field->is(2, 0) ? field->value == 1 : m_isBigEndian;
        }
        if (m_fileCount == 0) {
            throw FormatError("this is a LevelDB table, but it has no header of a TensorFlow checkpoint");
        }
        table.entries.erase("");
        limits::require(table.entries.size(), limits::kTensors, "the number of tensors");
        for (auto& [key, bytes] : table.entries) {
            try {
                m_entries.emplace_hint(m_entries.end(), key, parseBundleEntry(std::move(bytes)));
            } catch (const FormatError& error) {
                table.fault = fmt::format("in the entry of {}, {}", printable(key), error.what());
            }
        }
        m_isIndexWhole = table.fault.empty();
        if (!m_isIndexWhole) {
            m_checkpoint.damage.push_back({Damage::Type::Unreadable,
                fmt::format(
                    "A part of the index cannot be read, so some tensors are not listed: {}.", table.fault)});
        }
    }

    void openDataFiles()
    {
        const auto index = m_input.location.name();
        const auto prefix = index.ends_with(".index") ? std::string(beforeLast(index, '.')) : index;
        std::vector<std::string> names;
        for (const auto& [key, entry] : m_entries) {
            if (!entry.slices.empty()) {
                continue;
            }
            auto& file = m_files[entry.file];
            if (file.name.empty()) {
                file.name = fmt::format("{}.data-{:05}-of-{:05}", prefix, entry.file, m_fileCount);
                names.push_back(file.name);
            }
            file.usedBytes = std::max(file.usedBytes, checkedSum(entry.offset, entry.sizeBytes));
        }
        expectNeighbours(m_input, names);

        std::vector<std::string> missing;
        for (auto& [number, file] : m_files) {
            try {
                file.bytes = openNeighbour(m_checkpoint, m_input, file.name).bytes;
            } catch (const FormatError& error) {
                file.fault = error.what();
                if (error.kind() == ErrorKind::Missing) {
                    missing.push_back(file.name);
                }
                continue;
            }
            if (file.usedBytes > file.bytes->size()) {
                noteTruncation(m_checkpoint, file.usedBytes - file.bytes->size(), false, file.name);
            } else if (m_isIndexWhole) {
                // A writer may pad each tensor, the last one too, to an alignment.
                const auto rest = file.bytes->size() - file.usedBytes;
                const bool isPadding =
                    rest < 4096 && file.bytes->readString(file.usedBytes, rest) == std::string(rest, '\0');
                noteUnreadBytes(m_checkpoint, isPadding ? 0 : rest, "the last tensor in " + file.name);
            }
        }
        noteMissingFiles(m_checkpoint, missing);
    }

    SourcePtr bytesOf(const BundleEntry& entry) const
    {
        const auto file = m_files.find(entry.file);
        if (file == m_files.end() || !entry.slices.empty()) {
            throw FormatError("it is partitioned in a way that ckptview does not read");
        }
        const auto& bytes = file->second.bytes;
        if (!bytes) {
            throw FormatError(file->second.fault);
        }
        if (const auto end = entry.offset + entry.sizeBytes; end > bytes->size() && entry.sizeBytes > 0) {
            throw TruncatedError(fmt::format("the file ends early, without {} of this tensor",
                counted(std::min(end - bytes->size(), entry.sizeBytes), "byte")));
        }
        return entry.sizeBytes == 0 ? memorySource({}) : sliceOf(bytes, entry.offset, entry.sizeBytes);
    }

    ValueId valueOf(const std::string& key, const BundleEntry& entry)
    {
        try {
            elementCount(entry.shape);
        } catch (const FormatError& error) {
            return m_values.addTensor(shapelessArray(Absence::Unreadable, error.what()));
        }
        const bool isText = entry.type == BundleEntry::kString;
        Array array;
        try {
            if (isText && entry.slices.empty()) {
                return textOf(key, entry);
            }
            if (entry.type == BundleEntry::kVariant) {
                const auto id = m_values.addBytes(bytesOf(entry));
                m_opaque.push_back(printable(key));
                return id;
            }
            if (entry.dtype() == DType::Unknown) {
                array = absentArray(DType::Unknown, entry.shape, Absence::Unsupported,
                    fmt::format("values of TensorFlow's type {} are not decoded", entry.type));
                array.sizeBytes = entry.sizeBytes;
            } else {
                array = entry.slices.empty() ? wholeArray(key, entry) : partitionedArray(key, entry);
            }
        } catch (const FormatError& error) {
            array = absentArray(entry.dtype(), entry.shape, absenceAfter(error), error.what());
        }
        if (entry.dtype() == DType::Unknown) {
            array.foreignDType = isText ? "string" : fmt::format("type {}", entry.type);
            array.declared =
                isText || entry.type == BundleEntry::kVariant ? Declared::Other : Declared::Nothing;
        }
        return m_values.addTensor(std::move(array));
    }

    Array wholeArray(const std::string& key, const BundleEntry& entry)
    {
        if (const auto needed = storedBytes(entry.dtype(), elementCount(entry.shape));
            needed != entry.sizeBytes) {
            throw FormatError(fmt::format("its shape needs {}, but the index gives it {}",
                counted(needed, "byte"), withCommas(entry.sizeBytes)));
        }
        const auto bytes = bytesOf(entry);
        m_checkpoint.checksums.push_back({bytes, entry.crc, printable(key), CrcKind::Castagnoli});
        return stridedArray(entry.dtype(), entry.shape, {.source = bytes, .bigEndian = m_isBigEndian});
    }

    Array partitionedArray(const std::string& key, const BundleEntry& entry)
    {
        std::vector<Shard> shards;
        for (const auto& slice : entry.slices) {
            const auto piece = m_entries.find(keyOfSlice(key, slice));
            if (piece == m_entries.end() || piece->second.type != entry.type) {
                throw FormatError("the index lacks one of its partitions");
            }
            Shape origin;
            for (const auto& axis : slice) {
                origin.push_back(axis.first);
            }
            shards.push_back(
                {std::move(origin), std::make_shared<const Array>(wholeArray(key, piece->second))});
        }
        return shardedArray(entry.dtype(), entry.shape, std::move(shards));
    }

    std::vector<std::string> checkedStrings(const BundleEntry& entry) const
    {
        const BundleStrings strings(bytesOf(entry), entry);
        if (limits::kVerifiesChecksums && !strings.holdsItsChecksums()) {
            throw FormatError("its text does not match its checksum");
        }
        return strings.strings();
    }

    ValueId textOf(const std::string& key, const BundleEntry& entry)
    {
        if (entry.sizeBytes > std::min(kLargestBundleTextBytes, m_textBytesLeft)) {
            const auto bytes = std::make_shared<BundleStrings>(bytesOf(entry), entry);
            m_checkpoint.checksums.push_back({bytes, 0, printable(key), CrcKind::Castagnoli});
            m_opaque.push_back(printable(key));
            return m_values.addBytes(bytes);
        }
        m_textBytesLeft -= entry.sizeBytes;
        std::vector<ValueId> items;
        for (auto& text : checkedStrings(entry)) {
            items.push_back(validUtf8(text) == text ? m_values.addText(std::move(text))
                                                    : m_values.addBytes(memorySource(std::move(text))));
        }
        return entry.shape.empty() ? items.front() : m_values.addContainer(Kind::List, items);
    }

    void readObjectGraph(const ByteSource* savedModel)
    {
        const auto entry = m_entries.find(kObjectGraphKey);
        if (entry == m_entries.end()) {
            return;
        }
        const auto report = [&](std::string_view what, const FormatError& error) {
            m_checkpoint.damage.push_back(
                {Damage::Type::Unreadable, fmt::format("{}: {}.", what, error.what())});
        };
        try {
            if (!entry->second.shape.empty()) {
                throw FormatError("it is not one string");
            }
            const auto graph = memorySource(std::move(checkedStrings(entry->second).front()));
            declareByObjectGraph(*graph, nullptr, m_tensors, m_values);
            try {
                if (savedModel != nullptr) {
                    declareByObjectGraph(*graph, savedModel, m_tensors, m_values);
                }
            } catch (const FormatError& error) {
                report("saved_model.pb cannot be read, so it is not known what is trainable", error);
            }
        } catch (const FormatError& error) {
            report("The graph of saved objects cannot be read, so the tensors' roles rest on their names",
                error);
        }
    }

    const Input& m_input;
    Checkpoint& m_checkpoint;
    Values& m_values;
    std::map<std::string, BundleEntry, std::less<>> m_entries;
    std::map<std::uint64_t, DataFile> m_files;
    TensorsByKey m_tensors;
    std::vector<std::string> m_opaque;
    std::uint64_t m_fileCount = 0;
    std::uint64_t m_textBytesLeft = kAllBundleTextBytes;
    bool m_isBigEndian = false;
    bool m_isIndexWhole = true;
};

} // namespace

bool isTensorFlow(const ByteSource& bytes)
{
    // A cut index is known by its header: an empty key, the number of files, and version 1.
    const auto head = bytes.head(9);
    return (head.starts_with(std::string_view("\0\0\6\x08", 4)) && head.ends_with("\x1a\2\x08\1"))
        || endsLikeSortedTable(bytes);
}

Parsed readTensorFlow(const Input& input, Checkpoint& checkpoint)
{
    return BundleReader(input, checkpoint).read(nullptr);
}

Parsed readSavedVariables(const Input& input, const ByteSource& savedModel, Checkpoint& checkpoint)
{
    return BundleReader(input, checkpoint).read(&savedModel);
}

std::optional<std::string_view> prefixOfDataFile(std::string_view name)
{
    const auto numbers = split(lastPart(name, '.'), '-');
    const bool isData = contains(name, ".") && numbers.size() == 4 && numbers[0] == "data"
        && parseUnsigned(numbers[1]) && numbers[2] == "of" && parseUnsigned(numbers[3]);
    return isData ? std::optional(beforeLast(name, '.')) : std::nullopt;
}

} // namespace ckptview
