#include "core/formats/json.h"
#include "core/io/error.h"
#include "core/layouts/folder_layout.h"

#include <fmt/format.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace ckptview {

namespace {

/// The components that model_index.json gives a class; one that a pipeline does without has nulls.
std::vector<std::string> pipelineComponents(const Listing& folder)
{
    std::vector<std::string> names;
    try {
        const JsonDocument index(folder.location().child("model_index.json").open()->whole());
        for (const auto& [name, entry] : index.root().members()) {
            if (!name.starts_with('_') && entry.isSequence() && entry.size() == 2
                && entry.at(1).is(Kind::Text)) {
                names.push_back(name);
            }
        }
    } catch (const Error& error) {
        // Reading it as a part reports any other fault.
        if (error.isOutage()) {
            throw;
        }
    }
    return names;
}

} // namespace

/// A Diffusers pipeline: a folder for each component.
std::optional<FolderLayout> pipelineLayout(const Listing& folder)
{
    if (!folder.hasFile("model_index.json")) {
        return std::nullopt;
    }
    FolderLayout layout{"diffusers"};
    std::set<std::string> weighted;
    for (const auto& entry : folder.entries()) {
        if (!entry.isFolder() || entry.name.starts_with("checkpoint-")) {
            continue;
        }
        if (addUsualWeights(layout, folder, entry.name, entry.name)) {
            weighted.insert(entry.name);
        }
        addSideFiles(layout, folder, entry.name, entry.name);
    }
    if (weighted.empty() && (transformersLayout(folder) || loneFileLayout(folder))) {
        return std::nullopt;
    }
    for (const auto& name : pipelineComponents(folder)) {
        // Only a model has a config.json; a scheduler's and a tokenizer's have other names.
        if (const auto* component = folder.folder(name);
            component == nullptr || component->entries().empty()) {
            layout.missing.push_back(
                fmt::format("the component {}, which model_index.json names, is missing", name));
        } else if (component->hasFile("config.json") && !weighted.contains(name)) {
            layout.missing.push_back(fmt::format("the weights of the component {} are missing", name));
        }
    }
    addSideFiles(layout, folder, "");
    return layout;
}

} // namespace ckptview
