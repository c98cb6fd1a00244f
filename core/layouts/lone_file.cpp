#include "core/formats/tensorflow/bundle_reader.h"
#include "core/layouts/folder_layout.h"
#include "core/layouts/part_names.h"

#include <fmt/format.h>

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
    if (const auto prefix = prefixOfDataFile(layout.parts.front().file)) {
        return FolderLayout{"file", {},
            {fmt::format("it has the data of a TensorFlow checkpoint, but not {}.index", *prefix)}};
    }
    addSideFiles(layout, folder, "");
    return layout;
}

} // namespace ckptview
