#include "core/formats/shard_index.h"

#include "core/formats/format_table.h"
#include "core/formats/json.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>
#include <unordered_set>

namespace ckptview {

namespace {

/// Flax and HDF5 nest what the index names by its path.
void addShardMembers(Value tree, const std::string& path, std::vector<Member>& members,
    std::uint64_t& pathBytes, std::uint64_t depth = 0)
{
    // A pickle's dicts may hold themselves, or double the paths at each level.
    limits::require(depth, limits::kNesting, "the nesting of a shard");
    for (const auto& [key, value] : tree.members()) {
        limits::require(pathBytes += sizeof(Member) + path.size() + key.size(), limits::kTextBytes,
            "the size in bytes of all names and text");
        if (value.is(Kind::Dict)) {
            addShardMembers(value, childPath(path, key), members, pathBytes, depth + 1);
        } else {
            members.push_back({childPath(path, key), value});
        }
    }
}

} // namespace

bool isShardIndex(const ByteSource& bytes)
{
    // One that opens with a comment or a Markdown fence is taken too, for the parser to name that.
    const std::string start(trimmed(decodeTextFile(bytes.head(256))));
    return (start.starts_with('{')
               || ((start.starts_with("//") || start.starts_with("```")) && contains(start, "\n{")))
        && contains(decodeTextFile(bytes.head(1 << 20)), "weight_map");
}

bool isIndexName(std::string_view name)
{
    return name.ends_with(".json") && contains(lastPart(name, '/'), ".index.");
}

std::vector<std::string> shardsNamedBy(const ByteSource& index)
{
    std::vector<std::string> shards;
    try {
        const JsonDocument document(index.whole());
        for (const auto& member : document.root()["weight_map"].members()) {
            shards.push_back(member.value.text());
        }
    } catch (const FormatError&) {
        // Ignored: reading it as a member reports the fault.
    }
    return shards;
}

Parsed readShardIndex(const Input& input, Checkpoint& checkpoint)
{
    const JsonDocument index(input.bytes->whole());
    const auto weightMap = index.root()["weight_map"];
    if (!weightMap.is(Kind::Dict)) {
        throw FormatError("the shard index has no \"weight_map\" object");
    }
    std::map<std::string, std::vector<std::string>, decltype(&naturalLess)> namesByShard(&naturalLess);
    for (const auto& [name, shard] : weightMap.members()) {
        if (!shard.is(Kind::Text)) {
            throw FormatError(fmt::format("the shard index gives {} no file name", name));
        }
        namesByShard[shard.text()].push_back(name);
    }

    std::vector<std::string> shards;
    std::ranges::transform(
        namesByShard, std::back_inserter(shards), [](const auto& each) { return each.first; });
    expectNeighbours(input, shards);

    auto& values = checkpoint.values;
    Parsed result{values.addDict(),
        &formatNamed(namesByShard.empty() || namesByShard.begin()->first.ends_with(".safetensors")
                ? "safetensors"
                : "pytorch")};
    std::vector<std::string> missing;
    std::uint64_t pathBytes = 0;
    for (const auto& [shard, names] : namesByShard) {
        std::vector<std::string> unplaced;
        std::unordered_set<std::string_view> unseen(names.begin(), names.end());
        auto reason = fmt::format("the index places it in {}, which does not hold it", shard);
        try {
            const auto part = readPart(openNeighbour(checkpoint, input, shard), checkpoint, shard);
            result.format = part.format;
            auto members = values[part.root].members();
            // transformers' index for TensorFlow puts the model's name before each path.
            std::string lead;
            if (part.format->framework == Framework::Jax || part.format->loader == PythonLoader::H5py
                || part.format->framework == Framework::Keras) {
                members.clear();
                addShardMembers(values[part.root], {}, members, pathBytes);
                lead = names.front().substr(0, names.front().find('/') + 1);
            }
            for (const auto& [name, value] : members) {
                if (unseen.erase(name) > 0 || (!lead.empty() && unseen.erase(lead + name) > 0)) {
                    values.put(result.root, name, value.id());
                } else {
                    unplaced.push_back(name);
                }
            }
        } catch (const FormatError& error) {
            if (error.kind() == ErrorKind::Missing) {
                missing.push_back(shard);
            }
            reason = fmt::format("its shard cannot be read: {}", error.what());
            checkpoint.damage.push_back(
                {Damage::Type::Unreadable, fmt::format("A shard cannot be read: {}.", error.what())});
        }
        if (!unplaced.empty()) {
            checkpoint.omissions.push_back({Omission::Type::UnreadBytes,
                fmt::format("{} holds tensors that the index does not place there ({}); they are left out.",
                    shard, listed(unplaced))});
        }
        for (const auto& name : names) {
            if (unseen.contains(name)) {
                values.put(result.root, name, values.addTensor(shapelessArray(Absence::Unreadable, reason)));
            }
        }
    }
    noteMissingFiles(checkpoint, missing);
    for (const auto& [key, value] : index.root()["metadata"].members()) {
        setMetadata(checkpoint, key, value.toDatum());
    }
    return result;
}

} // namespace ckptview
