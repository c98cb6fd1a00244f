#include "core/layouts/assembly.h"

#include "core/formats/json.h"
#include "core/formats/registry.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// A file that is missing or closed to us is a fault of the checkpoint; a shortage of ours is not.
Input openOwnPart(Part& part)
{
    try {
        return openPart(part);
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::Shortage) {
            throw error.at(part.name);
        }
        throw FormatError(error.kind(), fmt::format("{}: {}", part.name, error.what()));
    }
}

ValueId readJsonPart(Part& part, Checkpoint& checkpoint)
{
    const auto input = openOwnPart(part);
    try {
        return part.root = parseJson(input.bytes->whole(), checkpoint.values);
    } catch (const FormatError& error) {
        throw FormatError(error.kind(), fmt::format("{}: {}", part.name, error.what()));
    }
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

class Assembly {
public:
    Assembly(const FolderLayout& layout, Checkpoint& checkpoint)
        : m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
        , m_isBare(std::ranges::count_if(layout.parts, [](const PlannedPart& part) {
            return part.role != PartRole::Ignored && !part.isExtra;
        }) == 1)
    {
    }

    void add(Part part)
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
                                       : readPart(openOwnPart(added), m_checkpoint, added.name);
            if (isMain) {
                m_main = parsed;
            }
            if (added.isInTree) {
                m_read.push_back(&added);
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

    Parsed finish()
    {
        if (m_isBare && m_read.size() == 1) {
            return m_main;
        }
        const auto root = m_values.addDict();
        if (m_isBare) {
            m_values.append(root, m_values[m_main.root].meaning().items());
        }
        for (const auto* part : std::span(m_read).subspan(m_isBare ? 1 : 0)) {
            const auto owner = beforeLast(part->key, '/');
            const auto* tensors = readPartAt(childPath(owner, "optimizer_state"));
            const auto* groups = readPartAt(childPath(owner, "optimizer_param_groups"));
            if (tensors == nullptr || groups == nullptr || (part != tensors && part != groups)) {
                m_values.put(root, part->key, contentOf(*part));
            } else if (part == tensors) {
                m_values.put(root, childPath(owner, "optimizer"),
                    joinFlatOptimizer(m_values, m_values[tensors->root], groups->root));
            }
        }
        return {root, m_main.format};
    }

private:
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
        const auto found = m_keys.contains(key) ? std::ranges::find(m_read, key, &Part::key) : m_read.end();
        return found == m_read.end() ? nullptr : *found;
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
    std::vector<const Part*> m_read;
    std::set<std::string> m_keys;
};

} // namespace

Parsed assemble(
    const FolderLayout& layout, const Listing& folder, const std::string& prefix, Checkpoint& checkpoint)
{
    checkpoint.layout = layout.kind;
    Assembly assembly(layout, checkpoint);
    for (const auto& planned : layout.parts) {
        const auto name = childPath(prefix, planned.file);
        // An index may have named it already.
        if (const auto* entry = folder.find(name); entry != nullptr && !checkpoint.partNamed.contains(name)) {
            assembly.add({name, planned.role, planned.note, planned.key, folder.location().child(name),
                entry->version});
        }
    }
    for (const auto& lack : layout.missing) {
        checkpoint.damage.push_back(
            {Damage::Type::Incomplete, fmt::format("The checkpoint is incomplete: {}.", lack)});
    }
    checkpoint.omissions.insert(checkpoint.omissions.end(), layout.omissions.begin(), layout.omissions.end());
    return assembly.finish();
}

void readConfigPart(Part& part, Checkpoint& checkpoint)
{
    part.isInTree = false;
    readJsonPart(part, checkpoint);
}

} // namespace ckptview
