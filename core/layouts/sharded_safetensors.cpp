#include "core/conventions/words.h"
#include "core/formats/json.h"
#include "core/io/checked.h"
#include "core/io/text.h"
#include "core/layouts/folder_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

constexpr Format kShardedFormat{.name = "safetensors",
    .title = "safetensors, sharded by torch",
    .framework = Framework::PyTorch,
    .keepsOrder = false,
    .hasMetadata = true,
    .joinsRanks = true};

/// "shard-00002-model-00001-of-00003.safetensors": the first of three files of the second rank.
struct RankShardName {
    std::uint64_t rank = 0;
    std::uint64_t file = 0;
    std::uint64_t files = 0;
};

std::optional<RankShardName> rankShardNameOf(std::string_view path)
{
    const auto fields = split(beforeLast(lastPart(path, '/'), '.'), '-');
    if (!path.ends_with(".safetensors") || fields.size() != 6 || fields[0] != "shard" || fields[4] != "of") {
        return std::nullopt;
    }
    const auto numberAt = [&](std::size_t field) { return parseUnsigned(fields[field]).value_or(0); };
    return numberAt(1) > 0 && numberAt(3) > 0
        ? std::optional(RankShardName{numberAt(1) - 1, numberAt(3) - 1, numberAt(5)})
        : std::nullopt;
}

using ShardsByName = std::map<std::string, std::vector<Shard>>;

void addRankShards(const Checkpoint& file, ShardsByName& shards)
{
    const auto* saved = file.metadataValue("DCP_SHARDING_INFO").get<std::string>();
    if (saved == nullptr) {
        throw FormatError("its metadata has no DCP_SHARDING_INFO, which says where its shards belong");
    }
    const JsonDocument places(*saved);
    std::unordered_map<std::string, Value> placeOf;
    for (auto& [name, place] : places.root().members()) {
        placeOf.emplace(std::move(name), place);
    }
    for (const auto& [name, tensor] : file.root().members()) {
        if (tensor.array() != nullptr) {
            auto origin = placeOf[name]["saved_offsets"].asShape("the offset of " + name);
            shards[name].push_back({std::move(origin), std::make_shared<Array>(*tensor.array())});
        }
    }
}

/// The whole reaches as far as its furthest shard. `endsShort` is set where the last shard is smaller than
/// the first, as only the last rank's is.
Array wholeOfShards(std::vector<Shard> shards, bool& endsShort)
{
    std::ranges::stable_sort(shards, {}, &Shard::origin);
    const auto copies = std::ranges::unique(shards, [](const Shard& a, const Shard& b) {
        return a.origin == b.origin && a.array->shape == b.array->shape;
    });
    shards.erase(copies.begin(), copies.end());
    const auto first = shards.front().array;
    Shape shape(first->shape.size());
    for (const auto& [origin, array] : shards) {
        for (std::size_t axis = 0; axis < std::min({shape.size(), origin.size(), array->shape.size()});
            ++axis) {
            shape[axis] = std::max(shape[axis], checkedSum(origin[axis], array->shape[axis]));
        }
    }
    endsShort = endsShort || shards.back().array->elements < first->elements;
    return shardedArray(first->dtype, std::move(shape), std::move(shards));
}

} // namespace

JoinedRanks joinShardedSafetensors(const RankSet& set, std::span<Part* const> parts, Checkpoint& checkpoint)
{
    ShardsByName shards;
    std::set<std::uint64_t> ranks;
    std::set<std::uint64_t> files;
    std::optional<std::uint64_t> unread;
    for (auto* part : parts) {
        const auto name = rankShardNameOf(part->name).value_or(RankShardName());
        ranks.insert(name.rank);
        files.insert(name.file);
        try {
            if (const auto aside = readRankAside(*part, checkpoint)) {
                addRankShards(*aside, shards);
                continue;
            }
        } catch (const FormatError& error) {
            checkpoint.damage.push_back({Damage::Type::Unreadable,
                fmt::format("A rank cannot be read: {}: {}.", part->name, error.what())});
        }
        unread = name.rank;
    }
    if (shards.empty() && !checkpoint.damage.empty()) {
        refuseUnreadRanks(checkpoint);
    }
    const auto root = checkpoint.values.addDict();
    bool endsShort = false;
    bool isDamaged = false;
    for (auto& [name, own] : shards) {
        auto whole = wholeOfShards(std::move(own), endsShort);
        if (unread == *ranks.rbegin()) {
            whole = shapelessArray(
                Absence::Unreadable, fmt::format("it may go on in rank {}, which cannot be read", *unread));
        }
        isDamaged = isDamaged || whole.isDamaged();
        checkpoint.values.put(root, name, checkpoint.values.addTensor(std::move(whole)));
    }
    // A rank that holds only replicas writes no file.
    noteMissingRanks(checkpoint, ranks, isDamaged ? *ranks.rbegin() + 1 : 0,
        [](auto rank) { return fmt::format("shard-{:05}-model-*", rank + 1); });
    if (const auto count = rankShardNameOf(parts.front()->name).value_or(RankShardName()).files;
        files.size() < count) {
        std::uint64_t lost = 0;
        while (files.contains(lost)) {
            ++lost;
        }
        checkpoint.damage.push_back({Damage::Type::Incomplete,
            fmt::format("The checkpoint is incomplete: no rank has its file model-{:05}-of-{:05}.", lost + 1,
                count)});
    }
    if (!endsShort) {
        addWarning(checkpoint,
            fmt::format("The files say neither how many ranks there were nor the tensors' whole shapes; it "
                        "is assumed that none follows shard-{:05}.",
                *ranks.rbegin() + 1));
    }
    setMetadata(checkpoint, "format", "pt");
    checkpoint.keepsOrder = false;
    markJoined(parts, kShardedFormat);
    return {{{set.key, root}}, &kShardedFormat};
}

/// What torch.distributed.checkpoint's HuggingFaceStorageWriter leaves when each rank saves its own shards.
std::optional<FolderLayout> shardedSafetensorsLayout(const Listing& folder)
{
    FolderLayout layout{"sharded"};
    // Told to consolidate, it works in a sub-folder, and writes the usual files when it is done.
    for (const std::string inner : {"", "sharded"}) {
        const auto* holder = layout.hasWeights() ? nullptr : folder.folder(inner);
        const auto set = std::make_shared<RankSet>(RankSet{joinShardedSafetensors, "model"});
        for (const auto& entry : holder == nullptr ? std::span<const Entry>() : holder->entries()) {
            if (!entry.isFolder() && rankShardNameOf(entry.name)) {
                layout.parts.push_back({.file = childPath(inner, entry.name), .key = set->key, .set = set});
            }
        }
    }
    if (!layout.hasWeights()) {
        return std::nullopt;
    }
    addSideFiles(layout, folder, "");
    return layout;
}

} // namespace ckptview
