#include "core/formats/zip_formats.h"

#include "core/formats/archive_reader.h"
#include "core/formats/format_table.h"
#include "core/formats/torch/distributed_reader.h"
#include "core/formats/torch/torch_zip_reader.h"
#include "core/io/text.h"

#include <algorithm>

namespace ckptview {
namespace {

Parsed readZipEntries(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint)
{
    for (const auto& row : formatTable()) {
        if (row.recognizesZip != nullptr && row.recognizesZip(zip)) {
            return {row.readZip(input, zip, checkpoint).root, &row.format};
        }
    }
    std::vector<ArchiveMember> members;
    members.reserve(zip.entries().size());
    for (const auto& entry : zip.entries()) {
        members.push_back({entry.name, entry.bytes});
    }
    return readMembers(input, "zip", members, checkpoint);
}

} // namespace

bool isZip(const ByteSource& bytes)
{
    return isOneOf(bytes.head(4), {"PK\x03\x04", "PK\x05\x06"});
}

Parsed readZip(const Input& input, Checkpoint& checkpoint)
{
    if (input.location.path.ends_with(".distcp")) {
        return readTorchDistributedRank(input, checkpoint);
    }
    auto zip = ZipIndex::fromDirectory(input.bytes);
    if (!zip) {
        std::uint64_t missingBytes = 0;
        zip = recoverZip(input, missingBytes);
        const auto tailBytes = std::min<std::uint64_t>(input.bytes->size(), 22);
        if (input.bytes->readString(input.bytes->size() - tailBytes, tailBytes).starts_with("PK\x05\x06")
            && missingBytes == 0) {
            checkpoint.damage.emplace_back().message =
                "The zip's directory is damaged; its entries were found by their own headers.";
        } else {
            noteTruncation(checkpoint, missingBytes, true);
        }
    }
    noteUnreadBytes(checkpoint, zip->trailingBytes(), "the zip's closing record");
    const auto known = std::ssize(checkpoint.checksums);
    const auto parsed = readZipEntries(input, *zip, checkpoint);

    // Only now, in the memory that the reader has given back. They go before those of the members.
    auto& checksums = checkpoint.checksums;
    const auto ofMembers = std::ssize(checksums);
    if (checksums.empty()) {
        checksums.reserve(zip->entries().size());
    }
    for (const auto& entry : zip->entries()) {
        if (entry.crc != 0) {
            checksums.push_back({entry.bytes, entry.crc, entry.name});
        }
    }
    std::rotate(checksums.begin() + known, checksums.begin() + ofMembers, checksums.end());
    return parsed;
}

} // namespace ckptview
