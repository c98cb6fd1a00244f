#include "core/conventions/terms.h"
#include "core/formats/format_table.h"
#include "core/formats/jax/flax_reader.h"
#include "core/formats/jax/orbax_reader.h"
#include "core/formats/json.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/folder_layout.h"
#include "core/layouts/part_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

namespace {

constexpr std::string_view kOrbaxStepFile = "_CHECKPOINT_METADATA";

Parsed readOrbaxItem(const Input& input, Checkpoint& checkpoint)
{
    return {readOrbax(input, checkpoint).root, &formatNamed("orbax")};
}

/// A random key, or an array by itself.
Parsed readOrbaxState(const Input& input, Checkpoint& checkpoint)
{
    auto id = static_cast<ValueId>(checkpoint.values.size());
    const auto parsed = readOrbaxItem(input, checkpoint);
    for (; id < checkpoint.values.size(); ++id) {
        if (checkpoint.values[id].is(Kind::Tensor)) {
            checkpoint.values.array(id).declared = Declared::Other;
        }
    }
    return parsed;
}

Parsed readJsonItem(const Input& input, Checkpoint& checkpoint)
{
    return {parseJson(input.bytes->whole(), checkpoint.values)};
}

/// The file that describes the tree in this folder; "" if there is none.
std::string treeFileIn(const Listing& folder)
{
    if (folder.hasFile("_METADATA")) {
        return "_METADATA";
    }
    const bool isTensorFlows = std::ranges::any_of(
        folder.entries(), [](const Entry& entry) { return entry.name.ends_with(".index"); });
    return folder.hasFile("checkpoint") && !isTensorFlows
            && startsLikeMsgpackTree(*memorySource(folder.headOf("checkpoint", 16)))
        ? "checkpoint"
        : "";
}

bool holdsArraysOfTree(const Listing& folder)
{
    return folder.hasFile("_sharding") || folder.folder("ocdbt.process_0") != nullptr
        || folder.folder("array_metadatas") != nullptr;
}

/// Before _CHECKPOINT_METADATA, a manager's step was a numbered folder of a few items.
bool isOlderOrbaxStep(const Listing& folder)
{
    constexpr std::size_t kMostItems = 8;
    const auto& entries = folder.entries();
    const auto isItem = [](const Entry& entry) {
        return entry.isFolder() ? !hasSerial(entry.name)
                                : entry.name == "commit_success.txt" || entry.name.starts_with('.');
    };
    return parseUnsigned(lastPart(folder.location().name(), '_')) && entries.size() <= kMostItems
        && std::ranges::all_of(entries, isItem) && std::ranges::any_of(entries, [&](const Entry& entry) {
               return entry.isFolder() && !treeFileIn(*folder.folder(entry.name)).empty();
           });
}

void addOrbaxItem(FolderLayout& layout, const Listing& item, const std::string& name, bool isState = false)
{
    const auto label = name.empty() ? "it" : "its item " + name;
    const auto key = name.empty() ? "model" : name;
    if (const auto file = treeFileIn(item); !file.empty()) {
        const bool isOptimizer = hasTerm(Term::OptimizerWord, name) || name == "opt_state";
        layout.parts.push_back({.file = childPath(name, file),
            .role = isState   ? PartRole::State
                : isOptimizer ? PartRole::Optimizer
                              : PartRole::Weights,
            .key = key,
            .read = isState ? readOrbaxState : readOrbaxItem});
        return;
    }
    if (holdsArraysOfTree(item)) {
        layout.missing.push_back(label + " lacks _METADATA, which describes its tree");
        return;
    }
    // An item may be made of items, as a random key is.
    if (!name.empty() && !contains(name, "/") && std::ranges::any_of(item.entries(), [&](const Entry& entry) {
            return entry.isFolder() && item.hasFile(entry.name + "/_METADATA");
        })) {
        for (const auto& entry : item.entries()) {
            if (entry.isFolder()) {
                addOrbaxItem(layout, *item.folder(entry.name), childPath(name, entry.name), isState);
            }
        }
        return;
    }
    std::vector<std::string> files;
    for (const auto& entry : item.entries()) {
        if (entry.isFile()
            && (isOneOf(entry.name, {"metadata", "metrics"}) || entry.name.ends_with(".json"))) {
            files.push_back(entry.name);
        }
    }
    for (const auto& file : files) {
        layout.parts.push_back({.file = childPath(name, file),
            .role = PartRole::State,
            .key = files.size() == 1 ? key : childPath(key, stemOf(file)),
            .read = readJsonItem});
    }
    if (files.empty() && std::ranges::all_of(item.entries(), [](const Entry& entry) {
            return isOneOf(entry.name, {"commit_success.txt", kOrbaxStepFile});
        })) {
        layout.missing.push_back(label + " is empty");
    } else if (files.empty() && !name.empty()) {
        layout.omissions.push_back({Omission::Type::UnreadFile,
            fmt::format("The item {} is neither a tree nor JSON, and was not read.", name)});
    }
}

/// By name, the handler that saved each.
using OrbaxItems = std::map<std::string, std::string>;

/// What the step's own file says. Returns the items that it names; none if the folder is itself the item.
std::optional<OrbaxItems> readOrbaxStep(FolderLayout& layout, const Listing& folder)
{
    OrbaxItems items;
    try {
        const JsonDocument step(folder.headOf(std::string(kOrbaxStepFile), 1 << 24));
        const auto json = step.root();
        if (json["init_timestamp_nsecs"].number() && !json["commit_timestamp_nsecs"].number()
            && !folder.hasFile("commit_success.txt") && layout.missing.empty()) {
            layout.missing.emplace_back("Orbax did not finish saving it");
        }
        for (const std::string key : {"custom_metadata", "metrics"}) {
            if (json[key].size() > 0) {
                layout.metadata.emplace_back(key, json[key].toDatum());
            }
        }
        if (json["item_handlers"].is(Kind::Text)) {
            return std::nullopt;
        }
        for (const auto& member : json["item_handlers"].members()) {
            items[member.key] = lastPart(member.value.text(), '.');
        }
    } catch (const FormatError& error) {
        layout.missing.push_back(fmt::format("{} cannot be read ({})", kOrbaxStepFile, error.what()));
    }
    return items;
}

} // namespace

/// One tree, or a CheckpointManager's step with a folder for each item.
std::optional<FolderLayout> orbaxLayout(const Listing& folder)
{
    const bool isUnfinished = contains(folder.location().name(), ".orbax-checkpoint-tmp");
    const bool isTree = !treeFileIn(folder).empty() || holdsArraysOfTree(folder);
    if (!isUnfinished && !isTree && !folder.hasFile(kOrbaxStepFile) && !isOlderOrbaxStep(folder)) {
        return std::nullopt;
    }
    FolderLayout layout{.kind = "orbax", .isClosed = true};
    if (isUnfinished) {
        layout.missing.emplace_back("Orbax did not finish saving it");
    }
    auto items = folder.hasFile(kOrbaxStepFile) ? readOrbaxStep(layout, folder) : OrbaxItems();
    if (isTree || !items) {
        addOrbaxItem(layout, folder, "");
        return layout;
    }
    // Someone may have put a folder of their own beside the items.
    const bool namesItems = !items->empty();
    for (const auto& entry : folder.entries()) {
        if (entry.isFolder() && !entry.name.starts_with('.')
            && (!namesItems || !treeFileIn(*folder.folder(entry.name)).empty())) {
            items->try_emplace(entry.name);
        }
    }
    for (const auto& [name, handler] : *items) {
        if (const auto* item = name.empty() ? nullptr : folder.folder(name)) {
            addOrbaxItem(layout, *item, name,
                items->size() > 1
                    && isOneOf(handler, {"JaxRandomKeyCheckpointHandler", "ArrayCheckpointHandler"}));
        } else {
            layout.missing.push_back(fmt::format("its item {} is missing", printable(name)));
        }
    }
    layout.keepsKeys = items->size() > 1;
    return layout;
}

} // namespace ckptview
