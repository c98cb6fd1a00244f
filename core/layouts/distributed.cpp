#include "core/io/text.h"
#include "core/layouts/folder_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>

namespace ckptview {

namespace {

bool holdsDistributedShards(const Listing* folder)
{
    return folder != nullptr && std::ranges::any_of(folder->entries(), [](const Entry& entry) {
        return entry.name.ends_with(".distcp");
    });
}

void addDistributedIndex(FolderLayout& layout, const Listing& folder, const std::string& inner, PartRole role,
    const std::string& key)
{
    if (const auto index = childPath(inner, ".metadata"); folder.hasFile(index)) {
        layout.parts.push_back({index, role, key});
    } else {
        layout.missing.push_back(fmt::format(
            "{} holds shards, but not their index, the hidden file .metadata; copy the whole folder",
            inner.empty() ? "it" : inner));
    }
}

} // namespace

/// torch.distributed.checkpoint: one for everything, or one each in "model" and "optim".
std::optional<FolderLayout> distributedLayout(const Listing& folder)
{
    FolderLayout layout{"distributed"};
    if (folder.hasFile(".metadata") || holdsDistributedShards(&folder)) {
        addDistributedIndex(layout, folder, "", PartRole::Weights, "model");
    } else if (holdsDistributedShards(folder.folder("model"))) {
        addDistributedIndex(layout, folder, "model", PartRole::Weights, "model");
        for (const std::string name : {"optim", "optimizer"}) {
            if (holdsDistributedShards(folder.folder(name))) {
                addDistributedIndex(layout, folder, name, PartRole::Optimizer, name);
            }
        }
    } else {
        return std::nullopt;
    }
    addSideFiles(layout, folder, "");
    addCompanions(layout, folder);
    return layout;
}

} // namespace ckptview
