#include "core/formats/compressed_file.h"

#include "core/formats/format_table.h"
#include "core/formats/pickle/joblib.h"
#include "core/formats/registry.h"
#include "core/io/decompressor.h"
#include "core/io/error.h"
#include "core/io/tar_index.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptview {
namespace {

constexpr std::size_t kGlanceBytes = 256 << 10;
constexpr std::size_t kGlanceMembers = 64;

/// Damage counts as a checkpoint, so that reading it says what is wrong.
bool glanceFindsCheckpoint(const SourcePtr& bytes, unsigned depth)
{
    const auto rows = formatTable();
    const auto row = std::ranges::find_if(
        rows, [&](const FormatRow& each) { return each.recognizes != nullptr && each.recognizes(*bytes); });
    if (row == rows.end() || depth > 2) {
        return row != rows.end();
    }
    if (row->recognizes == isTar) {
        const auto tar = listTar(bytes, kGlanceMembers);
        const bool seesLittle =
            !tar.fault.empty() || (tar.missingBytes && tar.members.size() < kGlanceMembers / 4);
        return seesLittle || std::ranges::any_of(tar.members, [&](const ArchiveMember& member) {
            return glanceFindsCheckpoint(member.bytes, depth + 1);
        });
    }
    const auto compression = row->recognizes == isCompressed ? compressionOf(*bytes) : std::nullopt;
    if (!compression) {
        return true;
    }
    try {
        const auto decompressor = Decompressor::start(*compression, bytes);
        std::string start(kGlanceBytes, '\0');
        start.resize(decompressor->produce(std::as_writable_bytes(std::span(start))));
        return (start.size() < kGlanceBytes && !decompressor->isFinished())
            || glanceFindsCheckpoint(memorySource(std::move(start)), depth + 1);
    } catch (const FormatError&) {
        return true;
    }
}

} // namespace

bool isCompressed(const ByteSource& bytes)
{
    return compressionOf(bytes) || isJoblibZFile(bytes);
}

Parsed readCompressed(const Input& input, Checkpoint& checkpoint)
{
    const auto announced = compressionOf(*input.bytes);
    const auto compression = announced.value_or(Compression::Zlib);
    const auto name = nameOf(compression);
    // An old joblib file names the files beside it that hold its arrays.
    auto inner = input.nested(nullptr, announced ? Location() : input.location);
    inner.part = input.part;
    Unpacked unpacked;
    try {
        unpacked = unpack(compression, announced ? input.bytes : streamOfJoblibZFile(input.bytes));
        inner.bytes = unpacked.bytes;
        noteUnreadBytes(checkpoint, unpacked.trailingBytes, fmt::format("the {} stream", name));
        if (unpacked.endsEarly) {
            checkpoint.damage.push_back(
                {Damage::Type::Truncated, fmt::format("The {} stream is truncated.", name)});
        }
        if (!unpacked.fault.empty()) {
            checkpoint.damage.push_back(
                {Damage::Type::Checksum, fmt::format("In the {} stream, {}.", name, unpacked.fault)});
        }
        if (unpacked.endsEarly && inner.bytes->size() == 0) {
            throw TruncatedError("it ends before its first block does; fetch the file again");
        }
        auto parsed = readAny(inner, checkpoint);
        // Nothing else writes these, and pickle cannot load them.
        if (compression == Compression::Zlib && parsed.format->name == "pickle") {
            parsed.format = &formatNamed("joblib");
        }
        return parsed;
    } catch (const FormatError& error) {
        const auto* state = unpacked.endsEarly ? "truncated " : unpacked.fault.empty() ? "" : "damaged ";
        throw FormatError(fmt::format("inside the {}{} stream: {}", state, name, error.what()));
    }
}

bool mayHoldCheckpoint(const ByteSource& bytes)
{
    return (!isTar(bytes) && !compressionOf(bytes)) || glanceFindsCheckpoint({SourcePtr(), &bytes}, 0);
}

} // namespace ckptview
