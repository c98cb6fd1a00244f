#include "core/formats/safetensors_reader.h"

#include "core/formats/safetensors_header.h"
#include "core/io/byte_cursor.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/process.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>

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

using DataRange = SafetensorsHeader::Entry;

/// Takes the entry's shape.
Array describeSafetensor(DataRange& entry, const SourcePtr& data)
try {
    if (!entry.fault.empty()) {
        return shapelessArray(Absence::Unreadable, std::string(entry.fault));
    }
    const auto sizeBytes = entry.end - entry.begin;
    const auto* const known =
        std::ranges::find(kSafetensorsTypes, entry.typeName, &std::pair<std::string_view, DType>::first);
    if (known == kSafetensorsTypes.end()) {
        auto array = absentArray(DType::Unknown, std::move(entry.shape),
            entry.end > data->size() ? Absence::Truncated : Absence::Unsupported,
            fmt::format("the dtype {} is not known to this version", entry.typeName));
        array.foreignDType = entry.typeName;
        array.sizeBytes = sizeBytes;
        return array;
    }
    auto array = stridedArray(known->second, std::move(entry.shape), {data, entry.begin}, Absence::Truncated);
    if (array.sizeBytes != sizeBytes) {
        array.data = AbsentData{Absence::Unreadable,
            fmt::format("its shape needs {}, but its range has {}", counted(array.sizeBytes, "byte"),
                withCommas(sizeBytes))};
    }
    return array;
} catch (const FormatError& error) {
    return shapelessArray(Absence::Unreadable, error.what());
}

/// The ranges must tile the data: no overlap, no gap, nothing after.
void checkTiling(std::vector<DataRange>& ranges, std::uint64_t dataBytes, Checkpoint& checkpoint)
{
    if (!std::ranges::is_sorted(ranges, {}, &DataRange::begin)) {
        std::ranges::stable_sort(ranges, {}, &DataRange::begin);
    }
    DataRange furthest;
    std::uint64_t unclaimedBytes = 0;
    for (const auto& range : ranges) {
        if (range.begin == range.end) {
            continue;
        }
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
    if (constexpr std::uint64_t kLargeHeaderBytes = 4 << 20; headerBytes > kLargeHeaderBytes) {
        reuseLargeBlocks();
    }
    SafetensorsHeader header(input.bytes->readString(8, headerBytes));
    for (const auto& [key, value] : header.metadata.members()) {
        setMetadata(checkpoint, key, value.toDatum());
    }

    const auto root = checkpoint.values.addDict();
    for (auto& entry : header.entries) {
        entry.tensor = checkpoint.values.addTensor(describeSafetensor(entry, data));
        checkpoint.values.put(root, std::string(entry.name), entry.tensor);
    }
    checkTiling(header.entries, data->size(), checkpoint);
    addMindSporeChecksum(header.metadata, std::move(header.entries), data, checkpoint);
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
