#include "core/layouts/archive_members.h"

#include "core/formats/reader.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/assembly.h"
#include "core/layouts/leftovers.h"
#include "core/layouts/part_names.h"
#include "core/logs/settings_file.h"

#include <fmt/format.h>

#include <set>

namespace ckptview {
namespace {

/// NeMo's config. Its settings are shown as the file's metadata.
void readYamlMember(Part& part, Checkpoint& checkpoint)
{
    const auto file = readSettingsFile(part.name, *part.location.open());
    for (const auto& problem : file.problems) {
        addWarning(checkpoint, problem.message());
    }
    part.isInTree = false;
    part.metadata = file.values;
    checkpoint.metadata.insert(checkpoint.metadata.end(), file.values.begin(), file.values.end());
}

void addConfigMember(const Location& top, const std::string& name, Checkpoint& checkpoint)
{
    const auto location = top.child(name);
    const auto entry = location.stat();
    if (!entry || !entry->isFile()) {
        return;
    }
    auto& part = checkpoint.addPart({name, PartRole::Config, {}, stemOf(name), location, entry->version});
    try {
        if (name.ends_with(".json")) {
            readConfigPart(part, checkpoint);
        } else {
            readYamlMember(part, checkpoint);
        }
    } catch (const FormatError& error) {
        part.note = "It cannot be read.";
        checkpoint.omissions.push_back(
            {Omission::Type::UnreadFile, fmt::format("Left out: {}.", error.what())});
    }
    // The archive is the file on disk.
    part.file = nullptr;
}

} // namespace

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
            addConfigMember(top, childPath(*folders.begin(), name), checkpoint);
        }
    }
    addLeftovers(Listing(top), checkpoint);
    for (std::size_t i = 1; i < parts.size(); ++i) {
        parts[i].isMember = true;
    }
}

} // namespace ckptview
