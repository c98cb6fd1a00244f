#include "core/layouts/members.h"

#include "core/conventions/words.h"
#include "core/io/cancel.h"
#include "core/io/text.h"
#include "core/layouts/folder_layout.h"
#include "core/layouts/part_names.h"

#include <cstdint>
#include <set>
#include <unordered_set>
#include <utility>

namespace ckptview {

std::vector<std::string> checkpointsIn(const Listing& folder)
{
    auto own = layoutOf(folder);
    if (own && own->isClosed) {
        return {};
    }
    if (own && own->kind == "file") {
        own.reset();
    }
    std::set<std::pair<std::uint64_t, std::uint64_t>> targets;
    for (const auto& entry : folder.entries()) {
        if (!entry.isLink) {
            targets.emplace(entry.version.device, entry.version.inode);
        }
    }

    std::vector<std::pair<const Entry*, bool>> candidates;
    std::unordered_set<std::string> series;
    for (const auto& entry : folder.entries()) {
        throwIfCancelled();
        const bool isNumbered = isGuestName(entry.name) ? hasSerial(entry.name)
                                                        : contains(withoutNumbers(stemOf(entry.name)), "#");
        // A link to a sibling, such as "last", would show one checkpoint twice.
        const bool isAlias = entry.isLink && targets.contains({entry.version.device, entry.version.inode});
        // A model's repository keeps exports beside its weights; only numbered names there are steps of a
        // run.
        if (isAlias || entry.name.starts_with('.') || (own && (!isNumbered || own->claims(entry.name)))) {
            continue;
        }
        const bool isCheckpoint = entry.isFolder() ? layoutOf(*folder.folder(entry.name)).has_value()
                                                   : looksLikeCheckpoint(folder, entry);
        candidates.emplace_back(&entry, isCheckpoint);
        if (isCheckpoint && isNumbered) {
            series.insert(withoutNumbers(entry.name));
        }
    }

    std::vector<std::string> members;
    for (const auto& [entry, isCheckpoint] : candidates) {
        if (isCheckpoint || (!shardNumber(entry->name) && series.contains(withoutNumbers(entry->name)))) {
            members.push_back(entry->name);
        }
    }
    return members;
}

} // namespace ckptview
