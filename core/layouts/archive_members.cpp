#include "core/layouts/archive_members.h"

#include "core/io/text.h"
#include "core/layouts/assembly.h"
#include "core/layouts/leftovers.h"
#include "core/layouts/part_names.h"

#include <set>

namespace ckptview {
void describeMembers(Checkpoint& checkpoint)
{
    auto& parts = checkpoint.parts;
    if (!parts.back().isMember) {
        return;
    }
    const Location top{parts.back().location.store, "."};
    std::set<std::string> folders;
    for (auto& part : parts) {
        if (part.isMember && part.role == PartRole::Weights) {
            part.role = sideFileRole(lastPart(part.name, '/')).value_or(part.role);
            if (part.role == PartRole::Weights && part.root != kNoValue) {
                folders.emplace(beforeLast(part.name, '/'));
            }
        }
    }
    // Beside weights in several folders, a config would speak for only some of them.
    if (folders.size() == 1) {
        for (const auto* name :
            {"config.json", "adapter_config.json", "generation_config.json", "model_config.yaml"}) {
            if (auto* part = addConfigPart(top, childPath(*folders.begin(), name), checkpoint)) {
                // The archive is the file on disk.
                part->file = nullptr;
            }
        }
    }
    addLeftovers(Listing(top), checkpoint);
    for (std::size_t i = 1; i < parts.size(); ++i) {
        parts[i].isMember = true;
    }
}

} // namespace ckptview
