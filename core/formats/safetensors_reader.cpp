#include "core/formats/safetensors_reader.h"

#include "core/formats/json.h"
#include "core/io/byte_cursor.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <unordered_map>

namespace ckptview {
namespace {

constexpr auto kSafetensorsTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"F32", DType::Float32},
    {"F16", DType::Float16},
    {"BF16", DType::BFloat16},
    {"F64", DType::Float64},
    {"I64", DType::Int64},
    {"I32", DType::Int32},
    {"I16", DType::Int16},
    {"I8", DType::Int8},
    {"U64", DType::UInt64},
    {"U32", DType::UInt32},
    {"U16", DType::UInt16},
    {"U8", DType::UInt8},
    {"BOOL", DType::Bool},
    {"C64", DType::Complex64},
    {"F8_E4M3", DType::Float8E4M3},
    {"F8_E5M2", DType::Float8E5M2},
    {"F8_E4M3FNUZ", DType::Float8E4M3Fnuz},
    {"F8_E5M2FNUZ", DType::Float8E5M2Fnuz},
    {"F8_E8M0", DType::Float8E8M0},
    {"F4", DType::Float4E2M1},
    {"F6_E2M3", DType::Float6E2M3},
    {"F6_E3M2", DType::Float6E3M2},
});

struct DataRange {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::string_view name;
    ValueId tensor = kNoValue;
};

Array describeSafetensor(Value entry, const SourcePtr& data, DataRange& range)
{
    const auto offsets = entry["data_offsets"].asShape("data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) {
        throw FormatError("its data_offsets are not a beginning and an end");
    }
    range.begin = offsets[0];
    range.end = offsets[1];
    auto shape = entry["shape"].asShape("a dimension");
    const auto& typeName = entry["dtype"].text();
    const auto* const known =
        std::ranges::find(kSafetensorsTypes, typeName, &std::pair<std::string_view, DType>::first);
    if (known == kSafetensorsTypes.end()) {
        auto array = absentArray(DType::Unknown, std::move(shape),
            range.end > data->size() ? Absence::Truncated : Absence::Unsupported,
            fmt::format("the dtype {} is not known to this version", typeName));
        array.foreignDType = typeName;
        array.sizeBytes = range.end - range.begin;
        return array;
    }
    auto array = stridedArray(known->second, std::move(shape), {data, range.begin}, Absence::Truncated);
    if (array.sizeBytes != range.end - range.begin) {
        array.data = AbsentData{Absence::Unreadable,
            fmt::format("its shape needs {}, but its range has {}", counted(array.sizeBytes, "byte"),
                withCommas(range.end - range.begin))};
    }
    return array;
}

/// The ranges must tile the data: no overlap, no gap, nothing after.
void checkTiling(std::vector<DataRange> ranges, std::uint64_t dataBytes, Checkpoint& checkpoint)
{
    std::erase_if(ranges, [](const DataRange& range) { return range.begin == range.end; });
    std::ranges::stable_sort(ranges, {}, &DataRange::begin);
    DataRange furthest;
    std::uint64_t unclaimedBytes = 0;
    for (const auto& range : ranges) {
        if (range.begin < furthest.end) {
            checkpoint.values.array(range.tensor).data =
                AbsentData{Absence::Unreadable, fmt::format("its bytes overlap those of {}", furthest.name)};
            checkpoint.values.array(furthest.tensor).data =
                AbsentData{Absence::Unreadable, fmt::format("its bytes overlap those of {}", range.name)};
        } else {
            unclaimedBytes += range.begin - furthest.end;
        }
        if (range.end > furthest.end) {
            furthest = range;
        }
    }
    if (furthest.end > dataBytes) {
        noteTruncation(checkpoint, furthest.end - dataBytes);
    } else if (unclaimedBytes += dataBytes - furthest.end; unclaimedBytes > 0) {
        checkpoint.damage.push_back({Damage::Type::Unreadable,
            fmt::format(
                "No tensor accounts for {} of the data, so the safetensors library would refuse the file.",
                counted(unclaimedBytes, "byte"))});
    }
}

/// MindSpore sums each name and its values, in the order of the names.
void addMindSporeChecksum(
    Value metadata, std::vector<DataRange> ranges, const SourcePtr& data, Checkpoint& checkpoint)
{
    const auto crc = parseUnsigned(metadata["crc_num"].text());
    if (!crc || metadata["format"].text() != "ms") {
        return;
    }
    std::ranges::sort(ranges, {}, &DataRange::name);
    std::vector<SourcePtr> pieces;
    for (const auto& range : ranges) {
        const auto& array = checkpoint.values.array(range.tensor);
        if (array.isDamaged()) {
            return;
        }
        pieces.push_back(memorySource(std::string(range.name)));
        pieces.push_back(sliceOf(data, range.begin, range.end - range.begin));
        // For a lone whole number n, Python's bytes() gives n zeros.
        if (array.shape.empty() && isInteger(array.dtype) && array.dtype != DType::Bool) {
            constexpr std::uint64_t kMostZeros = 1ULL << 31;
            const auto count = loadAt<std::uint64_t>(pieces.back()->whole() + std::string(8, '\0'), 0);
            if (count > kMostZeros) {
                checkpoint.omissions.push_back({Omission::Type::UnreadFile,
                    fmt::format(
                        "MindSpore's checksum was not compared, since {} is too large for it.", range.name)});
                return;
            }
            pieces.back() = zeroSource(count);
        }
    }
    checkpoint.checksums.push_back({joinedSource(std::move(pieces)), static_cast<std::uint32_t>(*crc), {}});
}

} // namespace

bool isSafetensors(const ByteSource& bytes)
{
    const auto head = bytes.head(64);
    if (head.size() < 9) {
        return false;
    }
    const auto headerBytes = loadAt<std::uint64_t>(head, 0);
    const auto json = trimmed(std::string_view(head).substr(8));
    // A forged length still deserves a message about the header.
    return headerBytes >= 2
        && (headerBytes <= limits::kHeaderBytes ? json.starts_with('{')
                                                : json.starts_with("{\"")
                    && contains(head.substr(0, 8), std::string_view("\0", 1)) && !head.starts_with("PK"));
}

// header length (8 bytes) | JSON header | data
Parsed readSafetensors(const Input& input, Checkpoint& checkpoint)
{
    const auto headerBytes = ByteCursor(*input.bytes).read<std::uint64_t>();
    limits::require(headerBytes, limits::kHeaderBytes, "the safetensors header's size in bytes");
    const auto dataOffset = 8 + headerBytes;
    if (dataOffset > input.bytes->size()) {
        throw TruncatedError(fmt::format("the file is truncated: it ends inside its safetensors header, "
                                         "which should have {}, so nothing can be recovered",
            counted(headerBytes, "byte")));
    }
    const auto data = sliceOf(input.bytes, dataOffset, input.bytes->size() - dataOffset);
    const JsonDocument header(input.bytes->readString(8, headerBytes));
    const auto entries = header.root();
    if (!entries.is(Kind::Dict)) {
        throw FormatError("the safetensors header is not a JSON object");
    }

    // Of repeated keys the last one counts, as in the reference reader.
    std::unordered_map<std::string_view, std::size_t> lastEntry(entries.size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
        lastEntry[entries.keyAt(i).text()] = i;
    }

    const auto root = checkpoint.values.addDict();
    std::vector<DataRange> ranges;
    for (std::size_t i = 0; i < entries.size(); ++i) {
        const auto& name = entries.keyAt(i).text();
        if (lastEntry.size() != entries.size() && lastEntry[name] != i) {
            continue;
        }
        if (name == "__metadata__") {
            for (const auto& [key, value] : entries.valueAt(i).members()) {
                setMetadata(checkpoint, key, value.toDatum());
            }
            continue;
        }
        DataRange range{.name = name};
        Array array;
        try {
            array = describeSafetensor(entries.valueAt(i), data, range);
        } catch (const FormatError& error) {
            array = shapelessArray(Absence::Unreadable, error.what());
        }
        range.tensor = checkpoint.values.addTensor(std::move(array));
        checkpoint.values.put(root, name, range.tensor);
        ranges.push_back(range);
    }
    checkTiling(ranges, data->size(), checkpoint);
    if (lastEntry.contains("__metadata__")) {
        addMindSporeChecksum(entries.valueAt(lastEntry["__metadata__"]), std::move(ranges), data, checkpoint);
    }
    return {root};
}

std::string_view safetensorsName(DType dtype)
{
    for (const auto& [name, each] : kSafetensorsTypes) {
        if (each == dtype) {
            return name;
        }
    }
    return {};
}

} // namespace ckptview
