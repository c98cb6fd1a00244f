#include "core/layouts/assembly.h"

#include "core/formats/json.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/part_names.h"
#include "core/logs/settings_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

ValueId readJsonPart(Part& part, Checkpoint& checkpoint)
{
    const auto input = openOwnPart(part);
    try {
        return part.root = parseJson(input.bytes->whole(), checkpoint.values);
    } catch (const FormatError& error) {
        throw FormatError(error.kind(), fmt::format("{}: {}", part.name, error.what()));
    }
}

/// NeMo's config. Its settings are shown as the file's metadata.
void readYamlPart(Part& part, Checkpoint& checkpoint)
{
    const auto file = readSettingsFile(part.name, *part.location.open());
    for (const auto& problem : file.problems) {
        addWarning(checkpoint, problem.message());
    }
    part.metadata = file.values;
    checkpoint.metadata.insert(checkpoint.metadata.end(), file.values.begin(), file.values.end());
}

/// LeRobot flattens its optimizer to keys such as "state/0/exp_avg", with the groups in a JSON file.
ValueId joinFlatOptimizer(Values& values, Value flat, ValueId groups)
{
    const auto state = values.addDict();
    std::map<std::string, ValueId, std::less<>> slots;
    for (const auto& [key, tensor] : flat.members()) {
        const auto slot = std::string(lastPart(beforeLast(key, '/'), '/'));
        if (!slots.contains(slot)) {
            values.put(state, slot, slots[slot] = values.addDict());
        }
        values.put(slots[slot], std::string(lastPart(key, '/')), tensor.id());
    }
    const auto optimizer = values.addDict();
    values.put(optimizer, "state", state);
    values.put(optimizer, "param_groups", groups);
    return optimizer;
}

/// Whether the folder holds weights alone: one file, one index or one set of ranks.
bool holdsOneThing(const FolderLayout& layout)
{
    std::set<const void*> things;
    for (const auto& part : layout.parts) {
        if (part.role != PartRole::Ignored && !part.isExtra) {
            things.insert(part.set ? static_cast<const void*>(part.set.get()) : &part);
        }
    }
    return things.size() == 1 && !layout.keepsKeys;
}

Parsed readPlannedPart(const PlannedPart& planned, Part& part, Checkpoint& checkpoint)
{
    const auto input = openOwnPart(part);
    if (planned.read == nullptr) {
        return readPart(input, checkpoint, part.name);
    }
    try {
        const auto parsed = planned.read(input, checkpoint);
        part.root = parsed.root;
        part.format = parsed.format;
        checkpoint.keepsOrder =
            checkpoint.keepsOrder && (parsed.format == nullptr || parsed.format->keepsOrder);
        return parsed;
    } catch (const FormatError& error) {
        const bool namesIt = error.cause().starts_with(lastPart(part.name, '/'));
        throw FormatError(namesIt ? childPath(beforeLast(part.name, '/'), error.what())
                                  : fmt::format("{}: {}", part.name, error.what()));
    }
}

class Assembly {
public:
    Assembly(const FolderLayout& layout, Checkpoint& checkpoint)
        : m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
        , m_isBare(holdsOneThing(layout))
    {
    }

    void add(const PlannedPart& planned, Part part)
    {
        const bool isMain = m_checkpoint.parts.empty();
        if (isMain && m_isBare) {
            part.key.clear();
        }
        const bool isJson = part.name.ends_with(".json") && part.role != PartRole::Weights;
        if (!isMain && part.role != PartRole::Ignored) {
            findPlace(part, isJson && part.role == PartRole::Config);
        }
        auto& added = m_checkpoint.addPart(std::move(part));
        if (added.role == PartRole::Ignored) {
            return;
        }
        // The order that matters is the weights'; a sorted file of random states says nothing of it.
        const bool keepsOrder = m_checkpoint.keepsOrder;
        try {
            const auto parsed = isJson ? Parsed{readJsonPart(added, m_checkpoint)}
                                       : readPlannedPart(planned, added, m_checkpoint);
            if (isMain) {
                m_main = parsed;
            }
            if (added.isInTree) {
                m_read.push_back({added.key, added.root, &added});
            }
        } catch (const FormatError& error) {
            if (isMain) {
                throw;
            }
            added.note = "It cannot be read.";
            m_checkpoint.damage.push_back(
                {Damage::Type::Unreadable, fmt::format("Left out: {}.", error.what())});
        }
        if (added.role != PartRole::Weights) {
            m_checkpoint.keepsOrder = keepsOrder;
        }
    }

    void addRanks(const RankSet& set, std::vector<Part> planned)
    {
        const bool isMain = m_checkpoint.parts.empty();
        const bool keepsOrder = m_checkpoint.keepsOrder;
        const auto knownDamage = m_checkpoint.damage.size();
        std::vector<Part*> parts;
        parts.reserve(planned.size());
        for (auto& part : planned) {
            parts.push_back(&m_checkpoint.addPart(std::move(part)));
        }
        JoinedRanks joined;
        try {
            joined = set.join(set, parts, m_checkpoint);
        } catch (const FormatError& error) {
            if (isMain) {
                throw;
            }
            m_checkpoint.damage.push_back({Damage::Type::Unreadable,
                fmt::format("Left out, with the other ranks: {}: {}.", parts.front()->name, error.what())});
            return;
        }
        if (isMain) {
            m_main = {joined.entries.front().second, joined.format};
            m_isBare = m_isBare && joined.entries.size() == 1;
            m_checkpoint.layout = joined.areShares ? "ranks" : m_checkpoint.layout;
        } else if (parts.front()->role != PartRole::Weights) {
            m_checkpoint.keepsOrder = keepsOrder;
        }
        if (isMain && m_isBare) {
            rekey(joined.entries.front().first, "");
        }
        for (auto& [key, content] : joined.entries) {
            // Such as a script's own "config" beside config.json.
            while (!m_keys.insert(key).second || (!isMain && key == m_checkpoint.parts.front().key)) {
                key += '_';
            }
            m_read.push_back({std::move(key), content});
        }
        if (set.supersedes && joined.format->joinsRanks && m_checkpoint.damage.size() == knownDamage) {
            rekey("model", "gathered");
            rekey(set.key, "model");
            m_keys.insert("model");
        }
    }

    Parsed finish()
    {
        if (m_isBare && m_read.size() == 1) {
            return m_main;
        }
        const auto root = m_values.addDict();
        if (m_isBare) {
            m_values.append(root, m_values[m_main.root].meaning().items());
        }
        for (const auto& [key, content, part] : std::span(m_read).subspan(m_isBare ? 1 : 0)) {
            const auto owner = beforeLast(key, '/');
            const auto* tensors = readPartAt(childPath(owner, "optimizer_state"));
            const auto* groups = readPartAt(childPath(owner, "optimizer_param_groups"));
            if (tensors == nullptr || groups == nullptr || (part != tensors && part != groups)) {
                m_values.put(root, key, part == nullptr ? content : contentOf(*part));
            } else if (part == tensors) {
                m_values.put(root, childPath(owner, "optimizer"),
                    joinFlatOptimizer(m_values, m_values[tensors->root], groups->root));
            }
        }
        return {root, m_main.format};
    }

private:
    struct Placed {
        std::string key;
        ValueId content;
        /// Null for what ranks hold together.
        const Part* part = nullptr;
    };

    void rekey(const std::string& from, const std::string& to)
    {
        for (auto& part : m_checkpoint.parts) {
            part.key = part.key == from ? to : part.key;
        }
        for (auto& placed : m_read) {
            placed.key = placed.key == from ? to : placed.key;
        }
    }

    void findPlace(Part& part, bool staysOutside)
    {
        const auto weights = m_values[m_main.root].meaning();
        part.isInTree = !staysOutside;
        if (part.isInTree && m_isBare && !weights.is(Kind::Dict)) {
            part.role = PartRole::Ignored;
            part.note = "It has no place beside weights that are no dict; open it by itself.";
            m_checkpoint.omissions.push_back(
                {Omission::Type::UnreadFile, fmt::format("{} was not read.", part.name)});
        } else if (part.isInTree
            && (!m_keys.insert(part.key).second || part.key == m_checkpoint.parts.front().key
                || (m_isBare && weights[part.key]))) {
            // Such as optimizer.pt beside optimizer.bin.
            part.key = part.name;
        }
    }

    const Part* readPartAt(const std::string& key) const
    {
        const auto found = m_keys.contains(key) ? std::ranges::find(m_read, key, &Placed::key) : m_read.end();
        return found == m_read.end() ? nullptr : found->part;
    }

    /// Accelerate wraps each distributed checkpoint in a dict of one key, which would only double the path.
    ValueId contentOf(const Part& part) const
    {
        const auto content = m_values[part.root];
        const bool isWrapped = part.format != nullptr && part.format->joinsRanks && contains(part.name, "/")
            && content.size() == 1 && isOneOf(content.keyAt(0).text(), {"model", "optimizer"});
        return isWrapped ? content.valueAt(0).id() : part.root;
    }

    Checkpoint& m_checkpoint;
    Values& m_values;
    bool m_isBare;
    Parsed m_main;
    std::vector<Placed> m_read;
    std::set<std::string> m_keys;
};

} // namespace

Parsed assemble(
    const FolderLayout& layout, const Listing& folder, const std::string& prefix, Checkpoint& checkpoint)
{
    checkpoint.layout = layout.kind;
    Assembly assembly(layout, checkpoint);
    const auto partOf = [&](const PlannedPart& planned) -> std::optional<Part> {
        const auto name = childPath(prefix, planned.file);
        const auto* entry = folder.find(name);
        // An index may have named it already.
        if (entry == nullptr || checkpoint.partNamed.contains(name)) {
            return std::nullopt;
        }
        return Part{
            name, planned.role, planned.note, planned.key, folder.location().child(name), entry->version};
    };
    std::vector<std::string> paths;
    for (const auto& planned : layout.parts) {
        if (const auto part = planned.role == PartRole::Ignored ? std::nullopt : partOf(planned)) {
            paths.push_back(part->location.path);
        }
    }
    folder.location().store->openAhead(paths);
    std::map<const RankSet*, std::vector<Part>> sets;
    for (const auto& planned : layout.parts) {
        if (auto part = planned.set ? partOf(planned) : std::nullopt) {
            sets[planned.set.get()].push_back(std::move(*part));
        }
    }
    for (const auto& planned : layout.parts) {
        if (auto set = sets.extract(planned.set.get())) {
            assembly.addRanks(*planned.set, std::move(set.mapped()));
        } else if (auto part = planned.set ? std::nullopt : partOf(planned)) {
            assembly.add(planned, std::move(*part));
        }
    }
    for (const auto& lack : layout.missing) {
        checkpoint.damage.push_back(
            {Damage::Type::Incomplete, fmt::format("The checkpoint is incomplete: {}.", lack)});
    }
    checkpoint.omissions.insert(checkpoint.omissions.end(), layout.omissions.begin(), layout.omissions.end());
    checkpoint.metadata.insert(checkpoint.metadata.end(), layout.metadata.begin(), layout.metadata.end());
    return assembly.finish();
}

Part* addConfigPart(const Location& folder, const std::string& name, Checkpoint& checkpoint)
{
    const auto location = folder.child(name);
    const auto entry = location.stat();
    if (!entry || entry->isFolder()) {
        return nullptr;
    }
    auto& part = checkpoint.addPart({name, PartRole::Config, {}, stemOf(name), location, entry->version});
    part.isInTree = false;
    try {
        if (name.ends_with(".json")) {
            readJsonPart(part, checkpoint);
        } else {
            readYamlPart(part, checkpoint);
        }
    } catch (const FormatError& error) {
        part.note = "It cannot be read.";
        checkpoint.omissions.push_back(
            {Omission::Type::UnreadFile, fmt::format("Left out: {}.", error.what())});
    }
    return &part;
}

} // namespace ckptview
