#include "core/conventions/words.h"
#include "core/io/error.h"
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
#include <utility>
#include <vector>

namespace ckptview {

namespace {

bool isZeroOptimizerName(std::string_view name)
{
    return name.ends_with("optim_states.pt");
}

bool isDeepSpeedFile(const Entry& entry)
{
    return !entry.isFolder() && (entry.name.ends_with("model_states.pt") || isZeroOptimizerName(entry.name))
        && (contains(entry.name, "mp_rank_") || entry.name.starts_with("layer_"));
}

bool holdsDeepSpeedStep(const Listing* folder)
{
    return folder != nullptr && std::ranges::any_of(folder->entries(), isDeepSpeedFile);
}

/// The content of the file "latest"; "" if there is none that could name a folder beside it.
std::string tagOfLatest(const Listing& folder)
{
    constexpr std::uint64_t kLongestTag = 255;
    const auto* entry = folder.find("latest");
    if (entry == nullptr || !entry->isFile() || entry->version.sizeBytes > kLongestTag) {
        return {};
    }
    try {
        std::string tag(trimmed(folder.location().child("latest").open()->head(kLongestTag)));
        return contains(tag, "/") ? "" : tag;
    } catch (const Error& error) {
        if (error.isOutage()) {
            throw;
        }
        return {};
    }
}

/// Adds a set for each share of the model, or one for all files where zero_to_fp32 could not join them
/// either.
void addDeepSpeedStep(FolderLayout& layout, const Listing& folder, const std::string& inner)
{
    const bool hasOtherWeights = layout.hasWeights();
    std::map<std::uint64_t, std::vector<std::string>> byModelRank;
    std::vector<std::string> all;
    bool hasLayerFiles = false;
    bool hasExperts = false;
    for (const auto& entry : folder.folder(inner)->entries()) {
        if (!isDeepSpeedFile(entry)) {
            continue;
        }
        all.push_back(entry.name);
        hasExperts = hasExperts || hasWord(entry.name, {"expert", "expp"});
        if (entry.name.starts_with("layer_")) {
            hasLayerFiles = true;
        } else {
            byModelRank[numberAfterWord(entry.name, "mp_rank").value_or(0)].push_back(entry.name);
        }
    }
    const auto add = [&](const std::vector<std::string>& files, RankSet planned) {
        const auto set = std::make_shared<RankSet>(std::move(planned));
        for (const auto& file : files) {
            const bool isOptimizer = isZeroOptimizerName(file);
            layout.parts.push_back({.file = childPath(inner, file),
                .role = isOptimizer ? PartRole::Optimizer : PartRole::Weights,
                .key = isOptimizer ? childPath(set->prefix, "optimizer") : set->key,
                .set = set});
        }
    };
    if (hasExperts || (hasLayerFiles && std::ranges::none_of(all, isZeroOptimizerName))) {
        add(all, {keepRanksApart, "model"});
        return;
    }
    std::set<std::uint64_t> modelRanks;
    for (const auto& each : byModelRank) {
        modelRanks.insert(each.first);
    }
    const bool isShared = modelRanks != std::set<std::uint64_t>{0};
    for (const auto& [rank, files] : byModelRank) {
        if (std::ranges::all_of(files, isZeroOptimizerName)) {
            layout.missing.push_back(
                fmt::format("the file that names the parameters, {}mp_rank_{:02}_model_states.pt, is missing",
                    inner.empty() ? "" : inner + "/", rank));
            continue;
        }
        const auto prefix = isShared ? fmt::format("mp_rank_{:02}", rank) : "";
        // An adapter's step holds its base too, under names that peft does not load.
        add(files,
            {joinZero, childPath(prefix, hasOtherWeights ? "master_weights" : "model"), prefix, 0,
                std::exchange(modelRanks, {}),
                hasOtherWeights && !isShared && folder.hasFile("trainer_state.json")
                    && !folder.hasFile("adapter_config.json")});
    }
}

} // namespace

std::string latestStepIn(const Listing& folder)
{
    auto tag = tagOfLatest(folder);
    return !tag.empty() && holdsDeepSpeedStep(folder.folder(tag)) ? tag : "";
}

bool addDeepSpeedFiles(FolderLayout& layout, const Listing& folder)
{
    if (holdsDeepSpeedStep(&folder)) {
        addDeepSpeedStep(layout, folder, "");
        return true;
    }
    const auto tag = tagOfLatest(folder);
    std::vector<std::string> steps;
    for (const auto& entry : folder.entries()) {
        if ((entry.name == tag || entry.name.starts_with("global_step") || entry.name == "pytorch_model")
            && holdsDeepSpeedStep(folder.folder(entry.name))) {
            steps.push_back(entry.name);
        }
    }
    // Weights beside several steps are the end of a run.
    if (steps.size() > 1 && !folder.hasFile("trainer_state.json")) {
        return false;
    }
    const auto step = std::ranges::find(steps, tag) != steps.end() ? tag : steps.empty() ? "" : steps.back();
    if (!step.empty()) {
        addDeepSpeedStep(layout, folder, step);
    } else if (!tag.empty() && folder.hasFile("zero_to_fp32.py")) {
        // Such folders are often published without their step, on purpose.
        layout.omissions.push_back({Omission::Type::UnreadFile,
            fmt::format("DeepSpeed's step {}, which the file latest names, is not there; training cannot "
                        "resume from this folder.",
                printable(tag))});
    }
    if (!tag.empty()) {
        layout.ignore("latest", "It names the folder of DeepSpeed's step.");
    }
    return !step.empty();
}

/// A step's folder, or the folder that Lightning or a script made for that one step. Without a trainer's own
/// files, a folder of numbered steps is a run.
std::optional<FolderLayout> deepSpeedLayout(const Listing& folder)
{
    if (!holdsDeepSpeedStep(&folder)) {
        const auto step = latestStepIn(folder);
        const auto own = folder.location().name();
        const auto isNumbered = [](const std::string& name) { return contains(withoutNumbers(name), "#"); };
        const auto isStep = [&](const Entry& entry) {
            return entry.isFolder() && holdsDeepSpeedStep(folder.folder(entry.name));
        };
        if (step.empty()
            || (isNumbered(step)
                && !(isNumbered(own) && hasWord(own, {"checkpoint", "ckpt", "step", "epoch", "iter"})))
            || std::ranges::count_if(folder.entries(), isStep) > 1) {
            return std::nullopt;
        }
    }
    FolderLayout layout{"deepspeed"};
    addDeepSpeedFiles(layout, folder);
    addSideFiles(layout, folder, "");
    return layout;
}

} // namespace ckptview
