#include "core/layouts/folder_layout.h"
#include "core/layouts/part_names.h"

#include <optional>

namespace ckptview {

/// One checkpoint file of any name, with whatever a trainer saves beside it.
std::optional<FolderLayout> loneFileLayout(const Listing& folder)
{
    FolderLayout layout{"file"};
    for (const auto& entry : folder.entries()) {
        if (!looksLikeCheckpoint(folder, entry)) {
            continue;
        }
        if (layout.hasWeights()) {
            return std::nullopt;
        }
        layout.parts.push_back({entry.name, PartRole::Weights, "model"});
    }
    if (!layout.hasWeights()) {
        return std::nullopt;
    }
    addSideFiles(layout, folder, "");
    return layout;
}

} // namespace ckptview
