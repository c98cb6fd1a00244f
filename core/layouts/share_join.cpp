#include "core/formats/torch/tensor_share.h"
#include "core/io/cancel.h"
#include "core/io/text.h"
#include "core/layouts/rank_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

constexpr Format kSharesFormat{.name = "pytorch",
    .title = "PyTorch, a file for each rank",
    .framework = Framework::PyTorch,
    .joinsRanks = true};

/// Puts whole tensors into the first rank's tree, in place of its shares.
class ShareJoiner {
public:
    explicit ShareJoiner(Checkpoint& checkpoint)
        : m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
    {
    }

    void add(Value root, bool isFirst)
    {
        m_isFirst = isFirst;
        m_entered.clear();
        visit(root, {}, 0, [](ValueId) { return false; });
    }

    bool hasShares() const { return m_meshRanks.has_value(); }
    /// The ranks of the largest mesh.
    std::uint64_t meshRanks() const { return m_meshRanks.value_or(0); }

    /// Returns whether the ranks left a gap in any tensor.
    bool finish()
    {
        bool hasGap = false;
        std::vector<std::string> plain;
        std::map<std::tuple<const void*, std::uint64_t, Shape, Shape, DType>, ValueId> ties;
        for (auto& [path, tensor] : m_tensors) {
            if (!tensor.share) {
                if (m_values[tensor.place].array()->elements > 1) {
                    plain.push_back(path);
                }
                continue;
            }
            auto& share = *tensor.share;
            std::uint64_t held = 0;
            for (auto& [origin, array] : tensor.shards) {
                held += array->elements;
                share.shards.push_back({origin, array});
            }
            auto whole = shardedArray(share.dtype, share.shape, share.shards);
            whole.declared = share.shards.empty() ? Declared::Nothing : share.shards.front().array->declared;
            if (share.fault) {
                whole.data = *share.fault;
            } else if (held < whole.elements) {
                hasGap = true;
                whole.data = AbsentData{Absence::Unreadable, "a rank's part of it is missing"};
            }
            // Tied weights are two objects on one storage, in every rank.
            const auto* first = whole.absence() != nullptr || share.shards.empty()
                ? nullptr
                : share.shards.front().array->strided();
            auto id = m_values.addTensor(std::move(whole));
            if (first != nullptr) {
                id = ties.try_emplace({first->source.get(), first->offsetBytes, first->strides, share.shape,
                                          share.dtype},
                             id)
                         .first->second;
            }
            m_values.become(tensor.place, id);
        }
        noteIf(plain, Omission::Type::UnreadFile,
            "Tensors that are not spread over the ranks were read from the first that has them");
        noteIf({m_unlike.begin(), m_unlike.end()}, Omission::Type::Unjoined,
            "The ranks hold unlike tensors under these names, and only the first's are shown");
        return hasGap;
    }

private:
    struct Pending {
        ValueId place = kNoValue;
        /// Nothing for a plain tensor.
        std::optional<TensorShare> share;
        /// By origin, so that replicas count once.
        std::map<Shape, ArrayPtr> shards;
    };
    /// Gives a value that only a later rank has a place in the tree, if it can.
    using Graft = std::function<bool(ValueId)>;

    void noteIf(const std::vector<std::string>& paths, Omission::Type type, std::string_view what)
    {
        if (!paths.empty()) {
            m_checkpoint.omissions.push_back({type, fmt::format("{}: {}.", what, listed(paths))});
        }
    }

    void visit(Value value, const std::string& path, std::size_t depth, const Graft& graft)
    {
        constexpr std::size_t kDeepestShare = 32;
        if (auto share = shareOf(value); share || value.array() != nullptr) {
            addTensor(value, path, std::move(share), graft);
            return;
        }
        const auto container = value.meaning();
        if (container.items().empty() || depth > kDeepestShare || !m_entered.insert(container.id()).second) {
            return;
        }
        throwIfCancelled();
        if (m_isFirst && container.is(Kind::Dict)) {
            m_dicts[path] = container.id();
        }
        for (const auto& member : container.members()) {
            const auto inner = childPath(path, member.key);
            m_values.chargeText(inner.size() > 1000 ? inner.size() : 0);
            // The stages of a pipeline have different keys.
            visit(member.value, inner, depth + 1, [&](ValueId child) {
                if (!m_dicts.contains(path)) {
                    const auto dict = m_values.addDict();
                    if (!container.is(Kind::Dict) || !graft(dict)) {
                        return false;
                    }
                    m_dicts[path] = dict;
                }
                m_values.put(m_dicts[path], member.key, child);
                return true;
            });
        }
    }

    void addTensor(Value value, const std::string& path, std::optional<TensorShare> share, const Graft& graft)
    {
        auto shards = share ? std::exchange(share->shards, {}) : std::vector<Shard>();
        if (share) {
            m_meshRanks = std::max(meshRanks(), share->ranks);
        }
        auto found = m_tensors.find(path);
        if (found == m_tensors.end()) {
            const auto place = m_isFirst ? value.id()
                : share                  ? m_values.addNone()
                                         : m_values.addTensor(*value.array());
            if (!m_isFirst && !graft(place)) {
                m_unlike.insert(path);
                return;
            }
            found = m_tensors.emplace(path, Pending{place, share}).first;
        }
        auto& known = found->second;
        if (share.has_value() != known.share.has_value()
            || (share ? !share->fault && share->shape != known.share->shape
                      : value.array()->shape != m_values[known.place].array()->shape)) {
            m_unlike.insert(path);
            return;
        }
        if (share && share->fault && !known.share->fault) {
            known.share->fault = share->fault;
        }
        for (auto& [origin, array] : shards) {
            auto& kept = known.shards[origin];
            if (!kept || kept->absence() != nullptr || kept->elements == 0) {
                kept = std::move(array);
            }
        }
    }

    Checkpoint& m_checkpoint;
    Values& m_values;
    bool m_isFirst = true;
    std::optional<std::uint64_t> m_meshRanks;
    std::map<std::string, Pending> m_tensors;
    std::unordered_map<std::string, ValueId> m_dicts;
    std::unordered_set<ValueId> m_entered;
    std::set<std::string> m_unlike;
};

/// The name of `sibling` with another rank in it.
std::string nameForRank(std::string_view sibling, std::uint64_t rank)
{
    std::string name(sibling);
    const auto word = lowered(name).find(
        contains(lowered(lastPart(name, '/')), "rank") ? "rank" : "consolidated", name.rfind('/') + 1);
    const auto start = std::min(name.size(), name.find_first_of("0123456789", word));
    const auto digits = std::min(name.size(), name.find_first_not_of("0123456789", start)) - start;
    return name.replace(start, digits, fmt::format("{:0{}}", rank, name[start] == '0' ? digits : 1));
}

} // namespace

JoinedRanks joinShares(const RankSet& set, std::span<Part* const> parts, Checkpoint& checkpoint)
{
    const auto first = std::ranges::find_if(
        parts, [&](Part* part) { return static_cast<bool>(readRank(*part, checkpoint)); });
    if (first == parts.end()) {
        refuseUnreadRanks(checkpoint);
    }
    std::set<std::uint64_t> present;
    for (const auto* part : parts) {
        present.insert(rankInName(lastPart(part->name, '/')).value_or(0));
    }
    const auto noteMissing = [&](std::uint64_t count) {
        noteMissingRanks(
            checkpoint, present, count, [&](auto rank) { return nameForRank(parts.front()->name, rank); });
    };
    ShareJoiner joiner(checkpoint);
    joiner.add(checkpoint.values[(*first)->root], true);
    const bool isState = parts.front()->role == PartRole::State;
    if (!joiner.hasShares() && !isState && set.ranks != 1) {
        noteMissing(set.ranks);
        return keepRanksApart(set, parts, checkpoint);
    }
    for (auto* part : std::span(first + 1, parts.end())) {
        const auto aside = readRankAside(*part, checkpoint);
        if (aside && joiner.hasShares()) {
            joiner.add(aside->root(), false);
        } else if (aside) {
            part->note = "Only the first rank's state is shown.";
        }
    }
    const bool hasGap = joiner.hasShares() && joiner.finish();
    // A job with replicas may have had only some of its ranks save.
    noteMissing(set.ranks > 0 ? set.ranks : hasGap ? std::max(joiner.meshRanks(), *present.rbegin() + 1) : 0);
    if (joiner.meshRanks() > 0 && joiner.meshRanks() < parts.size()) {
        checkpoint.omissions.push_back({Omission::Type::Unjoined,
            fmt::format("There are {} like {}, but no tensor lies on more than {}. What further ranks hold "
                        "under the same name was taken for a copy.",
                counted(parts.size(), "file"), parts.front()->name, counted(joiner.meshRanks(), "rank"))});
    }
    const auto* format = joiner.hasShares() ? &kSharesFormat : (*first)->format;
    markJoined(joiner.hasShares() || parts.size() > 1 ? parts : parts.first(0), kSharesFormat);
    return {{{set.key, (*first)->root}}, format};
}

} // namespace ckptview
