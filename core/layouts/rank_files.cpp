#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/layouts/folder_layout.h"
#include "core/layouts/part_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

std::vector<std::string> rankFilesIn(const Listing& folder)
{
    std::vector<std::string> files;
    std::set<std::uint64_t> ranks;
    bool isCertain = false;
    for (const auto& entry : folder.entries()) {
        if (entry.isFolder() && entry.name.starts_with("mp_rank_")) {
            for (const auto& inner : folder.folder(entry.name)->entries()) {
                if (!inner.isFolder() && isNamedLikeWeights(inner.name)) {
                    files.push_back(childPath(entry.name, inner.name));
                }
            }
            isCertain = true;
        } else if (const auto rank = rankInName(entry.name); rank && !entry.isFolder()
            && isNamedLikeWeights(entry.name) && !entry.name.ends_with("model_states.pt")
            && !entry.name.ends_with("optim_states.pt")) {
            files.push_back(entry.name);
            ranks.insert(*rank);
            isCertain = isCertain || numberAfterWord(entry.name, "world_size");
        }
    }
    // A LoRA has a rank too, but never 0.
    return isCertain || (ranks.size() > 1 && ranks.contains(0)) ? files : std::vector<std::string>();
}

PartRole roleOfRankFile(std::string_view name)
{
    if (hasWord(name, {"model"})
        || !hasWord(name,
            {"optim", "optimizer", "extra", "rng", "random", "scheduler", "dataloader", "loader",
                "sampler"})) {
        return PartRole::Weights;
    }
    return hasWord(name, {"optim", "optimizer"}) ? PartRole::Optimizer : PartRole::State;
}

/// "extra_state" for "extra_state_world_size_8_rank_3.pt".
std::string keyOfRankFiles(const std::string& name)
{
    auto key = name.substr(0, std::min({name.find("world_size"), name.find("rank"), name.find('.')}));
    key.erase(key.find_last_not_of("_-") + 1);
    return key.empty() ? "state" : key;
}

} // namespace

bool addRankFiles(
    FolderLayout& layout, const Listing& folder, const std::string& inner, const std::string& keyPrefix)
{
    const auto* holder = folder.folder(inner);
    const auto files = holder == nullptr ? std::vector<std::string>() : rankFilesIn(*holder);
    const bool hasOtherWeights = keyPrefix.empty() && layout.hasWeights();
    std::map<std::pair<std::string, std::uint64_t>, std::shared_ptr<RankSet>> sets;
    std::set<PartRole> roles;
    std::vector<std::string> unread;
    for (const auto& file : files) {
        const auto role = roleOfRankFile(lastPart(file, '/'));
        const auto path = childPath(inner, file);
        if (role == PartRole::Weights && hasOtherWeights) {
            layout.ignore(path, "One rank's share of the weights, beside whole ones.");
            unread.push_back(path);
            continue;
        }
        const bool isMegatron = contains(file, "/");
        const auto ranks = numberAfterWord(file, "world_size").value_or(0);
        auto& set = sets[{isMegatron ? "" : withoutNumbers(file), ranks}];
        if (!set) {
            const bool isUsual = role != PartRole::State && roles.insert(role).second;
            const auto key = !isUsual       ? keyOfRankFiles(file)
                : role == PartRole::Weights ? "model"
                                            : "optimizer";
            set = std::make_shared<RankSet>(RankSet{
                isMegatron ? keepRanksApart : joinShares, childPath(keyPrefix, key), keyPrefix, ranks});
        }
        layout.parts.push_back({.file = path, .role = role, .key = set->key, .set = set});
    }
    if (!unread.empty()) {
        layout.omissions.push_back({Omission::Type::Unjoined,
            fmt::format("{} of single ranks {} not read ({}), since the folder has whole weights too.",
                counted(unread.size(), "file"), unread.size() == 1 ? "was" : "were", listed(unread, 2))});
    }
    return !files.empty();
}

/// Megatron, and FSDP with a file for each rank. They are one checkpoint and never a run.
std::optional<FolderLayout> rankFilesLayout(const Listing& folder)
{
    FolderLayout layout{"rank files"};
    // With two numbers that vary, as in "step_100_rank_1.pt", the folder holds several checkpoints.
    const auto files = rankFilesIn(folder);
    for (const auto* word : {"step", "epoch", "iter"}) {
        if (std::ranges::any_of(files, [&](const std::string& file) {
                return numberAfterWord(file, word) != numberAfterWord(files.front(), word);
            })) {
            return std::nullopt;
        }
    }
    if (!addRankFiles(layout, folder, "")) {
        // verl gives each of its networks a folder.
        if (!addRankFiles(layout, folder, "actor")) {
            return std::nullopt;
        }
        addRankFiles(layout, folder, "critic", "critic");
        addSideFiles(layout, folder, "actor");
        addSideFiles(layout, folder, "actor/huggingface");
    }
    addSideFiles(layout, folder, "");
    addSideFiles(layout, folder, "huggingface");
    return layout;
}

} // namespace ckptview
