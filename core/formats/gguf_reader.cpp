#include "core/formats/gguf_reader.h"

#include "core/io/byte_cursor.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>
#include <unordered_set>

// GGUF:  magic | version | tensor count | key count | keys | tensor records | padding | data

namespace ckptview {
namespace {

constexpr std::size_t kLongestGgufSummary = 64;

std::string ggmlTypeName(std::uint32_t type)
{
    // Ids that ggml has withdrawn are empty.
    constexpr auto kNames = std::to_array<std::string_view>({"float32", "float16", "Q4_0", "Q4_1", "", "",
        "Q5_0", "Q5_1", "Q8_0", "Q8_1", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "Q8_K", "IQ2_XXS", "IQ2_XS",
        "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS", "int8", "int16", "int32", "int64",
        "float64", "IQ1_M", "bfloat16", "", "", "", "TQ1_0", "TQ2_0", "", "", "", "MXFP4", "NVFP4", "Q1_0"});
    return type < kNames.size() && !kNames[type].empty() ? std::string(kNames[type])
                                                         : fmt::format("ggml type {}", type);
}

struct GgufRecord {
    std::string name;
    Shape shape;
    std::uint32_t type = 0;
    /// From the start of the data.
    std::uint64_t offset = 0;
    Array array;
};

/// One file: its keys, and its tensors located.
class GgufFile {
public:
    GgufFile(SourcePtr bytes, Checkpoint& checkpoint)
        : m_bytes(std::move(bytes))
        , m_cursor(*m_bytes, 4)
        , m_checkpoint(&checkpoint)
        , m_keys(checkpoint.values.addDict())
    {
        readVersion();
        // A record is at least a name's length, a rank, a type and an offset; a key, a length, a type and a
        // byte.
        const auto tensorCount = readCount(lengthBytes() + 16, "tensor count");
        const auto keyCount = readCount(lengthBytes() + 5, "key count");
        limits::require(tensorCount, limits::kTensors, "the number of tensors");
        readKeys(keyCount);
        for (std::uint64_t i = 0; i < tensorCount; ++i) {
            m_records.push_back(readRecord());
        }
        locateTensors();
    }

    Value keys() const { return m_checkpoint->values[m_keys]; }
    std::vector<GgufRecord>& records() { return m_records; }
    std::uint64_t missingBytes() const { return m_missingBytes; }
    std::uint64_t trailingBytes() const { return m_trailingBytes; }

private:
    void readVersion()
    {
        m_version = m_cursor.read<std::uint32_t>();
        // Nothing but the version itself tells the byte order.
        m_bigEndian = (m_version & 0xffff) == 0;
        if (m_bigEndian) {
            m_version = __builtin_bswap32(m_version);
            m_cursor.setBigEndian(true);
        }
        if (m_version < 1 || m_version > 3) {
            throw FormatError(4, fmt::format("the GGUF version is {}, expected 1, 2 or 3", m_version));
        }
    }

    std::uint64_t lengthBytes() const { return m_version == 1 ? 4 : 8; }
    std::uint64_t readLength()
    {
        return m_version == 1 ? m_cursor.read<std::uint32_t>() : m_cursor.read<std::uint64_t>();
    }
    std::string readText() { return m_cursor.readString(readLength()); }

    std::uint64_t readCount(std::uint64_t leastItemBytes, std::string_view what)
    {
        const auto offset = m_cursor.offset();
        const auto count = readLength();
        if (const auto capacity = m_cursor.remainingBytes() / leastItemBytes; count > capacity) {
            throw TruncatedError(offset,
                fmt::format("the {} is {}, but the file ends after at most {}: it is truncated or damaged",
                    what, withCommas(count), withCommas(capacity)));
        }
        return count;
    }

    void readKeys(std::uint64_t count)
    {
        std::unordered_set<std::string> seen;
        for (std::uint64_t i = 0; i < count; ++i) {
            auto key = readText();
            const auto value = readValue(m_cursor.read<std::uint32_t>(), 0);
            if (seen.insert(key).second) {
                m_checkpoint->values.put(m_keys, std::move(key), value);
            } else {
                addWarning(*m_checkpoint, fmt::format("The key {} is saved twice; the first is shown.", key));
            }
        }
    }

    ValueId readValue(std::uint32_t type, std::uint64_t depth)
    {
        auto& values = m_checkpoint->values;
        switch (type) {
        case 0: return values.addInt(m_cursor.read<std::uint8_t>());
        case 1: return values.addInt(m_cursor.read<std::int8_t>());
        case 2: return values.addInt(m_cursor.read<std::uint16_t>());
        case 3: return values.addInt(m_cursor.read<std::int16_t>());
        case 4: return values.addInt(m_cursor.read<std::uint32_t>());
        case 5: return values.addInt(m_cursor.read<std::int32_t>());
        case 6: return values.addFloat(m_cursor.read<float>(), DType::Float32);
        case 7: return values.addBool(m_cursor.read<std::uint8_t>() != 0);
        case 8: return values.addText(readText());
        case 9: return readList(depth + 1);
        case 10: return values.addUnsigned(m_cursor.read<std::uint64_t>());
        case 11: return values.addInt(m_cursor.read<std::int64_t>());
        case 12: return values.addFloat(m_cursor.read<double>());
        default:
            throw FormatError(
                m_cursor.offset(), fmt::format("a GGUF value has type {}, expected 0 to 12", type));
        }
    }

    ValueId readList(std::uint64_t depth)
    {
        limits::require(depth, limits::kNesting, "the nesting of arrays");
        const auto type = m_cursor.read<std::uint32_t>();
        const auto count = readCount(1, "length of an array");
        limits::require(count, limits::kObjects, "the length of an array");
        std::vector<ValueId> items;
        while (items.size() < count) {
            items.push_back(readValue(type, depth));
        }
        return m_checkpoint->values.addContainer(Kind::List, items);
    }

    GgufRecord readRecord()
    {
        GgufRecord record{readText()};
        const auto rank = m_cursor.read<std::uint32_t>();
        limits::require(rank, limits::kRank, "the number of dimensions");
        record.shape.resize(rank);
        std::generate(record.shape.rbegin(), record.shape.rend(), [this] { return readLength(); });
        record.type = m_cursor.read<std::uint32_t>();
        record.offset = m_cursor.read<std::uint64_t>();
        return record;
    }

    void locateTensors()
    {
        const auto stated = keys()["general.alignment"];
        m_alignment = stated ? stated.asCount("general.alignment") : 32;
        if (m_alignment == 0) {
            throw FormatError("general.alignment is 0, expected a power of two");
        }
        m_dataStart = checkedProduct(ceilDivide(m_cursor.offset(), m_alignment), m_alignment);

        std::multimap<std::uint64_t, GgufRecord*> byOffset;
        for (auto& record : m_records) {
            byOffset.emplace(record.offset, &record);
        }
        const auto dataBytes = m_bytes->size() - std::min(m_bytes->size(), m_dataStart);
        for (auto place = byOffset.begin(); place != byOffset.end(); ++place) {
            auto& record = *place->second;
            const auto next = byOffset.upper_bound(record.offset);
            const auto end = std::min(next == byOffset.end() ? dataBytes : next->first, dataBytes);
            try {
                record.array = arrayOf(record, end - std::min(end, record.offset));
            } catch (const FormatError& error) {
                record.array = shapelessArray(Absence::Unreadable, error.what());
            }
        }
        markOverlaps(byOffset);
        m_trailingBytes = bytesAfterTensors(dataBytes);
    }

    /// Writers pad the last tensor like the others. A damaged record may own any of the bytes.
    std::uint64_t bytesAfterTensors(std::uint64_t dataBytes) const
    {
        std::uint64_t end = 0;
        for (const auto& record : m_records) {
            if (record.array.isDamaged()) {
                return 0;
            }
            end = std::max(end, std::min(record.offset, dataBytes) + record.array.sizeBytes);
        }
        return dataBytes - std::min(dataBytes, ceilDivide(end, m_alignment) * m_alignment);
    }

    /// `roomBytes` reaches to the next tensor, and is all that tells the size of an unknown type.
    Array arrayOf(const GgufRecord& record, std::uint64_t roomBytes)
    {
        const auto typeName = ggmlTypeName(record.type);
        const auto dtype = dtypeNamed(typeName).value_or(DType::Unknown);
        const auto blockSize = infoOf(dtype).blockSize;
        const auto rowLength = record.shape.empty() ? 1 : record.shape.back();
        if (rowLength % blockSize != 0) {
            return absentArray(dtype, record.shape, Absence::Unreadable,
                fmt::format("its rows of {} are not whole blocks of {}", rowLength, blockSize));
        }
        if (record.offset % m_alignment != 0) {
            return absentArray(dtype, record.shape, Absence::Unreadable,
                fmt::format("its offset {} is no multiple of the alignment, {}", record.offset, m_alignment));
        }
        const auto start = checkedSum(m_dataStart, record.offset);
        auto array = stridedArray(dtype, record.shape,
            {.source = m_bytes, .offsetBytes = start, .bigEndian = m_bigEndian}, Absence::Truncated);
        if (const auto end = checkedSum(start, array.sizeBytes);
            array.elements > 0 && end > m_bytes->size()) {
            m_missingBytes = std::max(m_missingBytes, end - m_bytes->size());
        }
        if (dtype == DType::Unknown) {
            array.foreignDType = typeName;
            array.sizeBytes = roomBytes;
            array.data = array.isDamaged()
                ? AbsentData{Absence::Truncated, "the file ends before this tensor"}
                : AbsentData{Absence::Unsupported, fmt::format("{} values are not decoded", typeName)};
        }
        return array;
    }

    /// One of two records that overlap is wrong, and nothing says which.
    static void markOverlaps(const std::multimap<std::uint64_t, GgufRecord*>& byOffset)
    {
        GgufRecord* furthest = nullptr;
        for (const auto& [offset, record] : byOffset) {
            if (record->array.isDamaged() || record->array.sizeBytes == 0) {
                continue;
            }
            const auto reach = furthest != nullptr ? furthest->offset + furthest->array.sizeBytes : 0;
            if (furthest != nullptr && offset < reach) {
                for (const auto& [one, other] : {std::pair(record, furthest), std::pair(furthest, record)}) {
                    one->array.data = AbsentData{Absence::Unreadable,
                        fmt::format("its bytes overlap those of {}", other->name.substr(0, 200))};
                }
            }
            if (offset + record->array.sizeBytes > reach) {
                furthest = record;
            }
        }
    }

    SourcePtr m_bytes;
    ByteCursor m_cursor;
    Checkpoint* m_checkpoint;
    ValueId m_keys;
    std::vector<GgufRecord> m_records;
    std::uint32_t m_version = 0;
    bool m_bigEndian = false;
    std::uint64_t m_alignment = 0;
    std::uint64_t m_dataStart = 0;
    std::uint64_t m_missingBytes = 0;
    std::uint64_t m_trailingBytes = 0;
};

/// Gathers the files of a model into one dict of tensors.
class GgufModel {
public:
    explicit GgufModel(Checkpoint& checkpoint)
        : m_checkpoint(&checkpoint)
        , m_root(checkpoint.values.addDict())
    {
    }

    void add(GgufFile& file, const std::string& partName = {})
    {
        auto& values = m_checkpoint->values;
        for (auto& record : file.records()) {
            if (!m_names.insert(record.name).second) {
                throw FormatError(fmt::format("two tensors are called {}", record.name));
            }
            values.put(m_root, record.name, values.addTensor(std::move(record.array)));
        }
        if (file.missingBytes() > 0) {
            noteTruncation(*m_checkpoint, file.missingBytes(), false, partName);
        }
        noteUnreadBytes(*m_checkpoint, file.trailingBytes(),
            partName.empty() ? "the last tensor" : "the last tensor of " + partName);
        if (!m_keys) {
            m_keys = file.keys();
        }
    }

    void addParts(const Input& input, GgufFile& opened, std::uint64_t index, std::uint64_t count)
    {
        const auto name = input.location.name();
        const auto suffixOf = [&](std::uint64_t part) {
            return fmt::format("-{:05}-of-{:05}.gguf", part + 1, count);
        };
        if (index >= count || count > UINT16_MAX || !name.ends_with(suffixOf(index))) {
            addWarning(*m_checkpoint,
                fmt::format(
                    "This is part {} of a model in {} files, and its name does not lead to the others.",
                    index + 1, count));
            add(opened);
            return;
        }
        std::vector<std::string> faults;
        for (std::uint64_t part = 0; part < count; ++part) {
            if (part == index) {
                add(opened, name);
            } else if (auto fault = addPart(
                           input, name.substr(0, name.size() - suffixOf(index).size()) + suffixOf(part))) {
                faults.push_back(std::move(*fault));
            }
        }
        if (!faults.empty()) {
            m_checkpoint->damage.push_back({Damage::Type::Unreadable,
                fmt::format("The tensors of {} of {} files are left out: {}.", faults.size(), count,
                    listed(faults))});
        }
    }

    ValueId finish()
    {
        for (const auto& [key, value] : m_keys.members()) {
            const bool isLong = value.size() > kLongestGgufSummary;
            setMetadata(*m_checkpoint, key,
                isLong ? Datum(counted(value.size(), value.at(0).is(Kind::Text) ? "string" : "value"))
                       : value.toDatum());
        }
        m_checkpoint->values.put(
            m_root, m_names.contains("metadata") ? "GGUF metadata" : "metadata", m_keys.id());
        return m_root;
    }

private:
    /// Returns what is wrong with the part, if anything.
    std::optional<std::string> addPart(const Input& input, const std::string& name)
    {
        SourcePtr bytes;
        try {
            bytes = openNeighbour(*m_checkpoint, input, name).bytes;
            if (!isGguf(*bytes)) {
                throw FormatError("it is not a GGUF file");
            }
            GgufFile file(bytes, *m_checkpoint);
            add(file, name);
            return std::nullopt;
        } catch (const FormatError& error) {
            return bytes ? fmt::format("{}: {}", name, error.what()) : error.what();
        }
    }

    Checkpoint* m_checkpoint;
    ValueId m_root;
    Value m_keys;
    std::unordered_set<std::string> m_names;
};

} // namespace

bool isGguf(const ByteSource& bytes)
{
    return bytes.head(4) == "GGUF";
}

Parsed readGguf(const Input& input, Checkpoint& checkpoint)
{
    GgufFile file(input.bytes, checkpoint);
    GgufModel model(checkpoint);
    if (const auto count = file.keys()["split.count"]; count.integer() > 1) {
        model.addParts(
            input, file, file.keys()["split.no"].asCount("split.no"), count.asCount("split.count"));
    } else {
        model.add(file);
    }
    return {model.finish()};
}

} // namespace ckptview
