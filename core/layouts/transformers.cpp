#include "core/io/text.h"
#include "core/layouts/folder_layout.h"
#include "core/layouts/part_names.h"

#include <optional>
#include <span>

namespace ckptview {

namespace {

/// sentence-transformers keeps each later module in a folder such as "2_Dense".
void addSentenceModules(FolderLayout& layout, const Listing& folder)
{
    for (const auto& entry : folder.entries()) {
        if (!entry.isFolder() || !parseUnsigned(split(entry.name, '_').front())) {
            continue;
        }
        const bool isFurther = layout.hasWeights();
        const auto known = layout.parts.size();
        addUsualWeights(layout, folder, entry.name, entry.name);
        for (auto& part : std::span(layout.parts).subspan(known)) {
            part.isExtra = isFurther;
        }
        addSideFiles(layout, folder, entry.name, entry.name);
    }
}

} // namespace

/// What save_pretrained wrote for TensorFlow or Flax, where the folder has no other weights.
std::optional<FolderLayout> portedModelLayout(const Listing& folder)
{
    for (const std::string name : {"tf_model.h5", "tf_model.h5.index.json", "flax_model.msgpack",
             "flax_model.msgpack.index.json", "diffusion_flax_model.msgpack"}) {
        if (folder.hasFile(name) && !folder.holdsNamedWeights()) {
            FolderLayout layout{"transformers", {{name, PartRole::Weights, "model"}}};
            addSideFiles(layout, folder, "");
            return layout;
        }
    }
    return std::nullopt;
}

/// What save_pretrained writes, alone or in a Trainer's checkpoint; also a peft adapter, and one
/// model of Diffusers.
std::optional<FolderLayout> transformersLayout(const Listing& folder)
{
    FolderLayout layout{"transformers"};
    const bool hasUsualWeights = addUsualWeights(layout, folder, "", "model");
    if (folder.hasFile("modules.json")) {
        addSentenceModules(layout, folder);
    }
    const bool isOfTrainer = folder.hasFile("trainer_state.json")
        && (folder.hasFile("scheduler.pt") || folder.hasFile("optimizer.pt") || folder.hasFile("latest"));
    if (!hasUsualWeights && !layout.hasWeights() && (!isOfTrainer || loneFileLayout(folder))) {
        return std::nullopt;
    }
    if (!addDeepSpeedFiles(layout, folder)) {
        addRankFiles(layout, folder, "");
    }
    for (const auto& entry : folder.entries()) {
        if (entry.isFolder() && folder.hasFile("adapter_config.json") && !entry.name.starts_with("checkpoint")
            && folder.hasFile(entry.name + "/adapter_config.json")
            && addUsualWeights(layout, folder, entry.name, entry.name)) {
            // peft saves every adapter but the default one in a folder of its name.
            for (auto& part : layout.parts) {
                part.isExtra = part.isExtra || part.key == entry.name;
            }
            addSideFiles(layout, folder, entry.name, entry.name);
        }
    }
    addSideFiles(layout, folder, "");
    addCompanions(layout, folder);
    return layout;
}

} // namespace ckptview
