#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/layouts/folder_layout.h"
#include "core/layouts/part_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

namespace {

/// "mp_rank_00_model_states.pt", "model_world_size_8_rank_3.pt", "consolidated.01.pth".
std::optional<std::uint64_t> rankInName(std::string_view name)
{
    const auto rank = numberAfterWord(name, "rank");
    return rank ? rank : numberAfterWord(name, "consolidated");
}

bool isDeepSpeedFile(std::string_view name)
{
    return name.ends_with("_model_states.pt") || name.ends_with("_optim_states.pt");
}

std::vector<std::string> rankFilesIn(const Listing& folder)
{
    std::vector<std::string> files;
    std::set<std::uint64_t> ranks;
    bool isCertain = false;
    for (const auto& entry : folder.entries()) {
        const auto rank = rankInName(entry.name);
        if (entry.isFolder() && entry.name.starts_with("mp_rank_")) {
            for (const auto& inner : folder.folder(entry.name)->entries()) {
                files.push_back(childPath(entry.name, inner.name));
            }
            isCertain = true;
        } else if (!entry.isFolder() && (rank || isDeepSpeedFile(entry.name))
            && isNamedLikeWeights(entry.name)) {
            files.push_back(entry.name);
            ranks.insert(rank.value_or(0));
            isCertain = isCertain || isDeepSpeedFile(entry.name);
        }
    }
    // A LoRA has a rank too, but never 0.
    return isCertain || (ranks.size() > 1 && ranks.contains(0)) ? files : std::vector<std::string>();
}

} // namespace

bool addRankFiles(FolderLayout& layout, const Listing& folder, const std::string& inner)
{
    const auto* holder = folder.folder(inner);
    auto files = holder == nullptr ? std::vector<std::string>() : rankFilesIn(*holder);
    if (files.empty()) {
        return false;
    }
    for (auto& file : files) {
        file = childPath(inner, file);
    }
    const auto first = std::ranges::find_if(files, [](const std::string& file) {
        return hasWord(lastPart(file, '/'), {"model", "consolidated"})
            || !hasWord(lastPart(file, '/'), {"optim", "optimizer", "extra", "rng"});
    });
    if (!layout.hasWeights() && first != files.end()) {
        layout.parts.push_back({*first, PartRole::Weights, "model"});
        files.erase(first);
    }
    for (const auto& file : files) {
        layout.ignore(file, "One rank's share; ranks that lie in files of their own are not joined.");
    }
    if (!files.empty()) {
        layout.omissions.push_back({Omission::Type::Unjoined,
            fmt::format("{} of single ranks {} not read ({}), since such ranks are not joined.",
                counted(files.size(), "file"), files.size() == 1 ? "was" : "were", listed(files, 2))});
    }
    return true;
}

/// DeepSpeed, Megatron, and FSDP with a file for each rank. They are one checkpoint and never a run.
std::optional<FolderLayout> rankFilesLayout(const Listing& folder)
{
    FolderLayout layout{"ranks"};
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
        return std::nullopt;
    }
    addSideFiles(layout, folder, "");
    return layout;
}

} // namespace ckptview
