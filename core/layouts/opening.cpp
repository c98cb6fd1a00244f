#include "core/layouts/opening.h"

#include "core/conventions/words.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/archive_members.h"
#include "core/layouts/assembly.h"
#include "core/layouts/leftovers.h"
#include "core/layouts/members.h"
#include "core/layouts/part_names.h"
#include "core/layouts/tensorflow.h"
#include "core/remote/locations.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace ckptview {

namespace {

[[noreturn]] void refuseFolder(const Listing& folder, const std::vector<std::string>& members)
{
    if (members.size() > 1) {
        throw FormatError(
            fmt::format("this folder holds {} ({})", counted(members.size(), "checkpoint"), listed(members)),
            Remedy::OpenAsRun);
    }
    if (!folder.fault().empty()) {
        throw Error(folder.fault());
    }
    if (std::ranges::any_of(
            folder.entries(), [](const Entry& entry) { return shardNumber(entry.name).has_value(); })) {
        throw FormatError(
            "this folder holds shards, but not their index; fetch the index too, or open one shard");
    }
    throw FormatError(folder.hasFile("config.json") || folder.hasFile("adapter_config.json")
            ? "this folder holds no checkpoint: it has a model's config, but the weights are missing"
            : "this folder holds no checkpoint");
}

Parsed readFolder(const Listing& top, Checkpoint& checkpoint)
{
    constexpr int kDeepestCheckpoint = 4;
    std::string prefix;
    for (int depth = 0;; ++depth) {
        const auto& folder = *top.folder(prefix);
        auto layout = layoutOf(folder);
        if (const auto latest = layout ? "" : latestIndexIn(folder); !latest.empty()) {
            addWarning(checkpoint,
                fmt::format("The folder is a run; this is {}, which its file checkpoint names.", latest));
            layout = FolderLayout{"file", {{latest}}};
        }
        if (layout && layout->hasWeights()) {
            const auto parsed = assemble(*layout, top, prefix, checkpoint);
            addLeftovers(top, checkpoint);
            return parsed;
        }
        if (layout) {
            throw FormatError(fmt::format("{} is incomplete: {}", prefix.empty() ? "this checkpoint" : prefix,
                joined(layout->missing, "; ")));
        }
        // Such as a run with one checkpoint so far, or the Hugging Face cache's "snapshots".
        auto members = checkpointsIn(folder);
        if (const auto step = members.size() > 1 ? latestStepIn(folder) : ""; !step.empty()) {
            addWarning(checkpoint,
                fmt::format("The folder is a run of {}; this is {}, which its file latest names.",
                    counted(members.size(), "checkpoint"), step));
            members = {step};
        }
        const auto inner = members.empty() ? "snapshots" : members.front();
        if (members.size() > 1 || folder.folder(inner) == nullptr || depth == kDeepestCheckpoint) {
            refuseFolder(folder, members);
        }
        prefix = childPath(prefix, inner);
    }
}

Parsed readFile(const Location& location, Checkpoint& checkpoint)
{
    const auto name = location.name();
    if (const auto step = name == "latest" ? latestStepIn(Listing(location.parent())) : ""; !step.empty()) {
        return readFolder(Listing(location.parent().child(step)), checkpoint);
    }
    if (isOneOf(
            name, {"saved_model.pb", "_METADATA", "_CHECKPOINT_METADATA", "manifest.ocdbt", "checkpoint"})) {
        const Listing folder(location.parent());
        if (folder.hasFile(name)
            && (name == "saved_model.pb" ? savedModelLayout(folder) : orbaxLayout(folder))) {
            return readFolder(folder, checkpoint);
        }
    }
    const auto role = sideFileRole(name).value_or(PartRole::Weights);
    const auto parsed =
        readAny(openPart(checkpoint.addPart({.name = name, .role = role, .location = location})), checkpoint);
    checkpoint.format = parsed.format;
    describeMembers(checkpoint);
    if (shardNumber(name) && checkpoint.parts.size() == 1) {
        checkpoint.omissions.push_back({Omission::Type::UnreadFile,
            "This file is one shard of several, and the others were not read; open the folder for the whole "
            "model."});
    } else if (weightsNameOf(name) || isPortedWeightsName(name)) {
        for (const auto* config : {"config.json", "adapter_config.json", "generation_config.json"}) {
            addConfigPart(location.parent(), config, checkpoint);
        }
    }
    return parsed;
}

} // namespace

CheckpointPtr openCheckpoint(const Location& location)
{
    const auto store = location.store->readyToOpen(location.path);
    const Location ready{store ? store : location.store, location.path};
    return openWith(location.path, [&](Checkpoint& checkpoint) {
        const auto entry = ready.stat();
        return entry && entry->isFolder()
            ? readFolder(Listing(ready), checkpoint)
            : readFile(indexMeantBy(ready, entry.has_value()).value_or(ready), checkpoint);
    });
}

CheckpointPtr openCheckpoint(const std::string& path)
{
    return openCheckpoint(locationOf(path));
}

} // namespace ckptview
