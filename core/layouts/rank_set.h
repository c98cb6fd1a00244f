#pragma once

#include "core/formats/reader.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

struct RankSet;

/// What the files of a set add to the checkpoint's root.
struct JoinedRanks {
    /// The weights first.
    std::vector<std::pair<std::string, ValueId>> entries;
    const Format* format = nullptr;
    /// The weights are only shares of the model.
    bool areShares = false;
};

/// Reads the parts, which are in the order of their names. Throws FormatError if none can be read.
using RankJoiner = JoinedRanks (*)(const RankSet& set, std::span<Part* const> parts, Checkpoint& checkpoint);

/// Files that the ranks of a job wrote, and that are read together.
struct RankSet {
    RankJoiner join = nullptr;
    /// Where the joined content stands; of DeepSpeed's, the weights.
    std::string key;
    /// Leads the keys of any further content.
    std::string prefix;
    /// How many ranks the files' names speak of; 0 if they do not.
    std::uint64_t ranks = 0;
    /// Under model parallelism each share of the model is a set. The first of them lists those that are
    /// there.
    std::set<std::uint64_t> modelRanks;
    /// Joined whole, its weights are the model in place of those that a Trainer gathered.
    bool supersedes = false;
};

JoinedRanks joinZero(const RankSet& set, std::span<Part* const> parts, Checkpoint& checkpoint);
/// Files of DTensors or ShardedTensors. Any others are kept apart.
JoinedRanks joinShares(const RankSet& set, std::span<Part* const> parts, Checkpoint& checkpoint);
JoinedRanks joinShardedSafetensors(const RankSet& set, std::span<Part* const> parts, Checkpoint& checkpoint);
/// Where nothing says how the ranks join, each file stands under its own name.
JoinedRanks keepRanksApart(const RankSet& set, std::span<Part* const> parts, Checkpoint& checkpoint);

/// "mp_rank_00_model_states.pt", "model_world_size_8_rank_3.pt", "consolidated.01.pth".
std::optional<std::uint64_t> rankInName(std::string_view name);

/// Reads a rank's file into the checkpoint, once. One that cannot be read is damage, and gives no value.
Value readRank(Part& part, Checkpoint& checkpoint);
/// The same into a checkpoint of its own, or null. Only its arrays outlive that, so that the indexes of a
/// thousand ranks need not be in memory together. Its checksums and faults are handed on.
std::unique_ptr<Checkpoint> readRankAside(Part& part, Checkpoint& checkpoint);
/// Throws FormatError with the last fault that those two met.
[[noreturn]] void refuseUnreadRanks(const Checkpoint& checkpoint, std::string_view what = "rank's file");

/// Reports the ranks below `count` that are not `present`, and returns whether there are any.
bool noteMissingRanks(Checkpoint& checkpoint, const std::set<std::uint64_t>& present, std::uint64_t count,
    const std::function<std::string(std::uint64_t)>& fileOfRank);

/// Says of each part that was read that it is joined with the others, so that nothing loads it alone.
void markJoined(std::span<Part* const> parts, const Format& format);

} // namespace ckptview
