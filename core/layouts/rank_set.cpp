#include "core/layouts/rank_set.h"

#include "core/conventions/words.h"
#include "core/formats/registry.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptview {

namespace {

constexpr Format kLoneRankFormat{
    .name = "pytorch", .title = "PyTorch zip", .framework = Framework::PyTorch, .joinsRanks = true};

Value readRankInto(Part& part, Checkpoint& holder, Checkpoint& checkpoint)
{
    throwIfCancelled();
    const auto known = holder.checksums.size();
    try {
        const auto root = readPart(openOwnPart(part), holder, part.name).root;
        for (auto& checksum : std::span(holder.checksums).subspan(known)) {
            checksum.entry = checksum.entry.empty() ? "" : fmt::format("{} of {}", checksum.entry, part.name);
        }
        return holder.values[root];
    } catch (const FormatError& error) {
        part.note = "It cannot be read.";
        checkpoint.damage.push_back(
            {Damage::Type::Unreadable, fmt::format("A rank cannot be read: {}.", error.what())});
        return {};
    }
}

/// Megatron's folder of that rank, or the file's name without its extension.
std::string ownKeyOf(const Part& part)
{
    const auto folder = lastPart(beforeLast(part.name, '/'), '/');
    const auto stem = beforeLast(lastPart(part.name, '/'), '.');
    if (!folder.starts_with("mp_rank_")) {
        return std::string(stem);
    }
    return part.role == PartRole::Weights ? std::string(folder) : fmt::format("{}_{}", folder, stem);
}

/// Its folders are mp_rank_TENSOR or mp_rank_TENSOR_PIPELINE, and its arguments say how many there are.
bool noteMissingMegatronRanks(Value first, std::span<Part* const> parts, Checkpoint& checkpoint)
{
    const auto sizeOf = [&](std::string_view key) {
        return static_cast<std::uint64_t>(
            std::clamp<std::int64_t>(first["args"][key].integer().value_or(1), 1, INT32_MAX));
    };
    const auto stages = sizeOf("pipeline_model_parallel_size");
    auto count = sizeOf("tensor_model_parallel_size") * stages;
    std::set<std::uint64_t> present;
    for (const auto* part : parts) {
        const auto key = ownKeyOf(*part);
        if (const auto fields = split(key, '_'); part->role == PartRole::Weights && fields.size() > 2) {
            const auto stage = stages > 1 && fields.size() > 3 ? parseUnsigned(fields[3]).value_or(0) : 0;
            present.insert(parseUnsigned(fields[2]).value_or(0) * stages + stage);
            count = std::max(count, *present.rbegin() + 1);
        }
    }
    return noteMissingRanks(checkpoint, present, count, [&](std::uint64_t rank) {
        return fmt::format(
            "mp_rank_{:02}{}", rank / stages, stages > 1 ? fmt::format("_{:03}", rank % stages) : "");
    });
}

} // namespace

std::optional<std::uint64_t> rankInName(std::string_view name)
{
    const auto rank = numberAfterWord(name, "rank");
    return rank ? rank : numberAfterWord(name, "consolidated");
}

Value readRank(Part& part, Checkpoint& checkpoint)
{
    return part.root != kNoValue || !part.note.empty() ? checkpoint.values[part.root]
                                                       : readRankInto(part, checkpoint, checkpoint);
}

std::unique_ptr<Checkpoint> readRankAside(Part& part, Checkpoint& checkpoint)
{
    auto aside = std::make_unique<Checkpoint>();
    aside->rootId = readRankInto(part, *aside, checkpoint).id();
    part.root = kNoValue;
    poolImports(part.imports, checkpoint);
    std::ranges::move(aside->checksums, std::back_inserter(checkpoint.checksums));
    std::ranges::move(aside->damage, std::back_inserter(checkpoint.damage));
    std::ranges::move(aside->omissions, std::back_inserter(checkpoint.omissions));
    for (auto& warning : aside->warnings) {
        addWarning(checkpoint, std::move(warning));
    }
    return aside->root() ? std::move(aside) : nullptr;
}

void refuseUnreadRanks(const Checkpoint& checkpoint, std::string_view what)
{
    const auto last = checkpoint.damage.empty() ? "" : beforeLast(checkpoint.damage.back().message, '.');
    throw FormatError(fmt::format("no {} can be read. {}", what, last));
}

bool noteMissingRanks(Checkpoint& checkpoint, const std::set<std::uint64_t>& present, std::uint64_t count,
    const std::function<std::string(std::uint64_t)>& fileOfRank)
{
    constexpr std::size_t kMostNamed = 4;
    const auto missing =
        count - static_cast<std::uint64_t>(std::distance(present.begin(), present.lower_bound(count)));
    std::vector<std::string> named;
    for (std::uint64_t rank = 0; named.size() < std::min<std::uint64_t>(missing, kMostNamed); ++rank) {
        if (!present.contains(rank)) {
            named.push_back(fmt::format("rank {} ({})", rank, fileOfRank(rank)));
        }
    }
    if (missing > 0) {
        checkpoint.damage.push_back({Damage::Type::Incomplete,
            fmt::format("The checkpoint is incomplete: of {}, it lacks {}{}.", counted(count, "rank"),
                joined(named, ", "),
                missing > named.size() ? fmt::format(" and {} more", withCommas(missing - named.size()))
                                       : "")});
    }
    return missing > 0;
}

void markJoined(std::span<Part* const> parts, const Format& format)
{
    for (auto* part : parts) {
        part->format = part->format == nullptr ? nullptr : &format;
    }
}

JoinedRanks keepRanksApart(const RankSet& set, std::span<Part* const> parts, Checkpoint& checkpoint)
{
    JoinedRanks apart;
    std::vector<std::string> names;
    for (auto* part : parts) {
        part->key = childPath(set.prefix, ownKeyOf(*part));
        if (const auto content = readRank(*part, checkpoint)) {
            apart.entries.emplace_back(part->key, content.id());
            apart.format = apart.format == nullptr ? part->format : apart.format;
            apart.areShares = apart.areShares || part->role == PartRole::Weights;
            names.push_back(part->name);
        }
    }
    if (apart.entries.empty()) {
        refuseUnreadRanks(checkpoint);
    }
    const bool isMegatron = lastPart(beforeLast(parts.front()->name, '/'), '/').starts_with("mp_rank_");
    if (isMegatron
        && !noteMissingMegatronRanks(checkpoint.values[apart.entries.front().second], parts, checkpoint)
        && parts.size() == 1 && apart.format->hasStorages) {
        markJoined(parts, kLoneRankFormat);
        return {std::move(apart.entries), &kLoneRankFormat};
    }
    checkpoint.omissions.push_back({Omission::Type::Unjoined,
        fmt::format("The files of these ranks do not say how they join, so each is shown {}: {}.",
            apart.areShares ? "as a network of its own" : "by itself", listed(names, 2))});
    return apart;
}

} // namespace ckptview
