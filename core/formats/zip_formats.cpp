#include "core/formats/zip_formats.h"

#include "core/conventions/words.h"
#include "core/formats/format_table.h"
#include "core/formats/json.h"
#include "core/formats/registry.h"
#include "core/formats/shard_index.h"
#include "core/formats/torch/distributed_reader.h"
#include "core/formats/torch/torch_zip_reader.h"
#include "core/io/compression.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/io/zip_store.h"

#include <fmt/format.h>

#include <set>

namespace ckptview {
namespace {

/// The members that an index in the zip stands for: the shards that it names, or its ranks' files.
std::set<std::string> shardsInZip(const ZipIndex& zip)
{
    std::set<std::string> shards;
    for (const auto& entry : zip.entries()) {
        const auto folder = beforeLast(entry.name, '/');
        if (entry.name.ends_with(".distcp") && zip.find(childPath(folder, ".metadata")) != nullptr) {
            shards.insert(entry.name);
        } else if (isIndexName(entry.name)) {
            for (const auto& shard : shardsNamedBy(*entry.bytes)) {
                shards.insert(childPath(folder, shard));
            }
        }
    }
    return shards;
}

/// Stable-Baselines3 writes whatever JSON cannot hold as a pickle in base64, and unpickles it on loading.
void noteEncodedPickles(Value data, Checkpoint& checkpoint)
{
    std::vector<std::string> keys;
    for (const auto& [key, member] : data.members()) {
        if (member[":serialized:"]) {
            keys.push_back("data/" + key);
        }
    }
    if (!keys.empty()) {
        checkpoint.omissions.push_back({Omission::Type::UnreadFile,
            fmt::format("Loading would also unpickle {}, whose imports were not read.", listed(keys))});
    }
}

/// A zip of checkpoints, as Stable-Baselines3 saves: each member's name leads its paths. A sharded
/// model is one member, and keeps bare paths if it is the only one.
Parsed readZipMembers(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint)
{
    auto& values = checkpoint.values;
    const auto root = values.addDict();
    const auto shards = shardsInZip(zip);
    const auto top = shards.empty() ? Location() : rootOfZip(zip);
    std::vector<std::string> others;
    std::vector<std::string> unread;
    std::vector<std::string> strays;
    std::size_t checkpoints = 0;
    for (const auto& entry : zip.entries()) {
        if (shards.contains(entry.name)) {
            continue;
        }
        const bool isIndex = top && (isIndexName(entry.name) || lastPart(entry.name, '/') == ".metadata");
        const auto member = input.nested(entry.bytes, isIndex ? top.child(entry.name) : Location());
        try {
            if (isIndex || (isCheckpoint(*entry.bytes) && !entry.name.ends_with(".json"))) {
                const auto content = readPart(member, checkpoint, entry.name).root;
                // In place of the index's own name, that of the whole file that it stands for.
                values.put(
                    root, isIndex ? entry.name.substr(0, entry.name.rfind(".index.")) : entry.name, content);
                ++checkpoints;
                if (!isIndex && (shardNumber(entry.name) || entry.name.ends_with(".distcp"))) {
                    strays.push_back(entry.name);
                }
                continue;
            }
            if (entry.name == "data" && entry.bytes->head(1) == "{") {
                const auto data = parseJson(entry.bytes->whole(), values);
                values.put(root, entry.name, data);
                noteEncodedPickles(values[data], checkpoint);
            } else {
                unread.push_back(entry.name);
            }
        } catch (const FormatError& error) {
            if (zip.entries().size() == 1) {
                throw;
            }
            checkpoint.damage.push_back({Damage::Type::Unreadable,
                fmt::format("A member of the zip cannot be read: {}.", error.what())});
        }
        others.push_back(entry.name);
    }
    if (!strays.empty()) {
        checkpoint.damage.push_back({Damage::Type::Incomplete,
            fmt::format("The zip holds shards that no index in it names: {}.", listed(strays, 2))});
    }
    if (checkpoints > 0) {
        if (!unread.empty()) {
            checkpoint.omissions.push_back({Omission::Type::UnreadFile,
                fmt::format(
                    "These members of the zip are no checkpoints, and were not read: {}.", listed(unread))});
        }
        return {top && values[root].size() == 1 ? values[root].valueAt(0).id() : root};
    }
    if (!checkpoint.damage.empty()) {
        throw FormatError(checkpoint.damage.back().message + " No checkpoint in the zip survives.");
    }
    throw FormatError(fmt::format("this zip holds no checkpoint{}{}; unpack it and look inside",
        others.empty() ? "" : ", only ", listed(others)));
}

Parsed readZipEntries(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint)
{
    for (const auto& row : formatTable()) {
        if (row.recognizesZip != nullptr && row.recognizesZip(zip)) {
            return {row.readZip(input, zip, checkpoint).root, &row.format};
        }
    }
    return readZipMembers(input, zip, checkpoint);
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
            checkpoint.damage.push_back({Damage::Type::Unreadable,
                "The zip's directory is damaged; its entries were found by their own headers."});
        } else {
            noteTruncation(checkpoint, missingBytes, true);
        }
    }
    noteUnreadBytes(checkpoint, zip->trailingBytes(), "the zip's closing record");
    for (const auto& entry : zip->entries()) {
        if (entry.crc != 0) {
            checkpoint.checksums.push_back({entry.bytes, entry.crc, entry.name});
        }
    }
    return readZipEntries(input, *zip, checkpoint);
}

bool isGzip(const ByteSource& bytes)
{
    return bytes.head(3) == "\x1f\x8b\x08";
}

Parsed readGzip(const Input& input, Checkpoint& checkpoint)
{
    auto inner = input.nested(nullptr);
    const auto inflated = unpack(Compression::Gzip, input.bytes);
    inner.bytes = inflated.bytes;
    noteUnreadBytes(checkpoint, inflated.trailingBytes, "the gzip stream");
    if (inflated.endsEarly) {
        checkpoint.damage.push_back({Damage::Type::Truncated, "The gzip stream is truncated."});
    }
    if (!inflated.fault.empty()) {
        checkpoint.damage.push_back({Damage::Type::Checksum, "In the gzip stream, " + inflated.fault + "."});
    }
    try {
        return readAny(inner, checkpoint);
    } catch (const FormatError& error) {
        throw FormatError(fmt::format("inside the {}gzip stream: {}",
            inflated.endsEarly           ? "truncated "
                : inflated.fault.empty() ? ""
                                         : "damaged ",
            error.what()));
    }
}

} // namespace ckptview
