#include "core/layouts/folder_layout.h"

#include <fmt/format.h>

#include <optional>
#include <string>

namespace ckptview {

namespace {

/// An optimizer is two files: its tensors, and its groups.
void addRobotState(
    FolderLayout& layout, const Listing& folder, const std::string& inner, const std::string& keyPrefix)
{
    addSideFiles(layout, folder, inner, keyPrefix);
    const auto tensors = inner + "/optimizer_state.safetensors";
    const auto groups = inner + "/optimizer_param_groups.json";
    if (folder.hasFile(tensors) != folder.hasFile(groups)) {
        layout.missing.push_back(fmt::format("{} is missing", folder.hasFile(tensors) ? groups : tensors));
    }
}

} // namespace

/// A policy or an adapter in pretrained_model, and in training_state one optimizer or a folder for each.
std::optional<FolderLayout> leRobotLayout(const Listing& folder)
{
    const auto* state = folder.folder("training_state");
    if (folder.folder("pretrained_model") == nullptr
        && !folder.hasFile("training_state/training_step.json")) {
        return std::nullopt;
    }
    FolderLayout layout{"lerobot"};
    if (transformersLayout(folder)
        || (!addUsualWeights(layout, folder, "pretrained_model", "model") && state == nullptr)) {
        return std::nullopt;
    }
    addSideFiles(layout, folder, "");
    if (state != nullptr) {
        addRobotState(layout, folder, "training_state", "");
        for (const auto& entry : state->entries()) {
            if (entry.isFolder()) {
                addRobotState(layout, folder, "training_state/" + entry.name, entry.name);
            }
        }
    }
    addSideFiles(layout, folder, "pretrained_model");
    return layout;
}

} // namespace ckptview
