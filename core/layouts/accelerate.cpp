#include "core/io/text.h"
#include "core/layouts/folder_layout.h"
#include "core/layouts/part_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>

namespace ckptview {

namespace {

/// With FSDP's sharded state dict, each model and optimizer is a distributed checkpoint of its own.
bool addFsdpFolder(FolderLayout& layout, const Listing& folder, const std::string& name)
{
    const auto kind = withoutSerial(name);
    if (kind == name || !isOneOf(kind, {"pytorch_model_fsdp", "optimizer"})) {
        return false;
    }
    const bool isModel = kind != "optimizer";
    const auto serial = name.substr(kind.size());
    const auto key = (isModel ? "model" : "optimizer") + (serial == "_0" ? "" : serial);
    if (!folder.hasFile(name + "/.metadata")) {
        layout.missing.push_back(fmt::format("the index of {}, the hidden file .metadata, is missing", name));
    } else {
        // A Trainer may also have gathered the weights into a file.
        const bool isTaken = std::ranges::find(layout.parts, key, &PlannedPart::key) != layout.parts.end();
        layout.parts.push_back(
            {name + "/.metadata", isModel ? PartRole::Weights : PartRole::Optimizer, isTaken ? name : key});
    }
    return true;
}

} // namespace

/// What Accelerator.save_state writes: numbered models, FSDP's sub-folders, or the folders that
/// Diffusers' training scripts give each network.
std::optional<FolderLayout> accelerateLayout(const Listing& folder)
{
    const bool hasMark = folder.hasFile("random_states_0.pkl") || folder.hasFile("optimizer.bin");
    if (!hasMark && folder.folder("pytorch_model_fsdp_0") == nullptr
        && !folder.hasFile("optimizer_0/.metadata")) {
        return std::nullopt;
    }
    FolderLayout layout{"accelerate"};
    addUsualWeights(layout, folder, "", "model");
    for (const auto& entry : folder.entries()) {
        const auto stem = stemOf(entry.name);
        if (!entry.isFolder()) {
            if (withoutSerial(stem) != stem && isNamedLikeWeights(entry.name)
                && isOneOf(withoutSerial(stem), {"model", "pytorch_model", "pytorch_model_fsdp"})) {
                layout.parts.push_back({entry.name, PartRole::Weights, stem});
            }
        } else if (addFsdpFolder(layout, folder, entry.name) || entry.name.starts_with("checkpoint")) {
            continue;
        } else if (addUsualWeights(layout, folder, entry.name, entry.name)) {
            addSideFiles(layout, folder, entry.name, entry.name);
        } else if (entry.name != "pytorch_model" && !addRankFiles(layout, folder, entry.name)
            && folder.hasFile(entry.name + "/config.json")) {
            layout.missing.push_back(fmt::format("the weights of {} are missing", entry.name));
        }
    }
    if (!addDeepSpeedFiles(layout, folder)) {
        addRankFiles(layout, folder, "");
    }
    if (!layout.hasWeights() && layout.missing.empty()) {
        if (auto lone = loneFileLayout(folder)) {
            return lone;
        }
    }
    addSideFiles(layout, folder, "");
    addCompanions(layout, folder);
    return layout;
}

} // namespace ckptview
