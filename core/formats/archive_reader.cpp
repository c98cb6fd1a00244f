#include "core/formats/archive_reader.h"

#include "core/conventions/words.h"
#include "core/formats/format_table.h"
#include "core/formats/json.h"
#include "core/formats/registry.h"
#include "core/formats/shard_index.h"
#include "core/formats/tensorflow/bundle_reader.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/tar_index.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace ckptview {
namespace {

/// Whether the member stands for other files, which must then not be read by themselves.
bool leadsOthers(std::string_view name)
{
    return isIndexName(name) || name.ends_with(".index") || name.ends_with(".weights.json")
        || isOneOf(lastPart(name, '/'), {".metadata", "_METADATA"});
}

/// Content with several names is read once. The hub's cache links telling names to files named by hash.
int turnOf(const ArchiveMember& member)
{
    return leadsOthers(member.name)                  ? 0
        : !contains(lastPart(member.name, '/'), ".") ? 3
        : member.isLink                              ? 2
                                                     : 1;
}

/// Names in the trees of these frameworks are read by their own rules, so an archive of them says whose it
/// is.
const Format* archiveFormatFor(std::string_view kind, Framework framework)
{
    static const auto variants = [] {
        std::vector<Format> formats;
        for (const auto* name : {"zip", "tar"}) {
            for (const auto each : {Framework::Keras, Framework::TensorFlow, Framework::Jax}) {
                formats.emplace_back(formatNamed(name)).framework = each;
            }
        }
        return formats;
    }();
    const auto found = std::ranges::find_if(
        variants, [&](const Format& each) { return each.name == kind && each.framework == framework; });
    return found == variants.end() ? nullptr : &*found;
}

/// Stable-Baselines3 writes whatever JSON cannot hold as a pickle in base64, and unpickles it on loading.
void noteEncodedPickles(Value data, Checkpoint& checkpoint)
{
    std::vector<std::string> keys;
    for (const auto& [key, member] : data.members()) {
        if (member[":serialized:"]) {
            keys.push_back("data/" + key);
        }
    }
    if (!keys.empty()) {
        checkpoint.omissions.push_back({Omission::Type::UnreadFile,
            fmt::format("Loading would also unpickle {}, whose imports were not read.", listed(keys))});
    }
}

class MemberReader {
public:
    MemberReader(const Input& input, std::string_view kind, const std::vector<ArchiveMember>& members,
        Checkpoint& checkpoint)
        : m_input(input)
        , m_kind(kind)
        , m_members(members)
        , m_checkpoint(checkpoint)
        , m_store(ArchiveStore::of(members))
        , m_outcomes(members.size())
    {
    }

    Parsed read(bool addsParts)
    {
        std::vector<std::size_t> order(m_members.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, {}, [&](std::size_t i) { return turnOf(m_members[i]); });
        for (const auto i : order) {
            throwIfCancelled();
            readMember(i);
        }
        const auto root = joinMembers();
        if (addsParts) {
            addParts();
        } else if (const auto unread = unreadNames(); !unread.empty()) {
            m_checkpoint.omissions.push_back({Omission::Type::UnreadFile,
                fmt::format("These members of the {} are no checkpoints, and were not read: {}.", m_kind,
                    listed(unread))});
        }
        return {root, formatOfTrees()};
    }

private:
    struct Outcome {
        Parsed parsed;
        bool hasFailed = false;
    };

    /// The member whose reading took in this one; itself, if it was read.
    std::optional<std::size_t> ownerOf(const ArchiveMember& member) const
    {
        if (const auto found = m_owners.find(member.bytes.get()); found != m_owners.end()) {
            return found->second;
        }
        for (auto folder = beforeLast(member.name, '/'); !m_folderOwners.empty();
            folder = beforeLast(folder, '/')) {
            if (const auto found = m_folderOwners.find(folder); found != m_folderOwners.end()) {
                return found->second;
            }
            if (folder.empty()) {
                break;
            }
        }
        return std::nullopt;
    }

    /// Null unless the checkpoints are all Keras's, all TensorFlow's or all JAX's.
    const Format* formatOfTrees() const
    {
        std::set<Framework> frameworks;
        std::vector<std::string> names;
        for (std::size_t i = 0; i < m_members.size(); ++i) {
            const auto* format = m_outcomes[i].parsed.format;
            if (format != nullptr && format->framework != Framework::NumPy
                && format->framework != Framework::Any) {
                frameworks.insert(format->framework);
                names.push_back(m_members[i].name);
            }
        }
        const auto* format = frameworks.size() == 1 ? archiveFormatFor(m_kind, *frameworks.begin()) : nullptr;
        if (format != nullptr && names.size() > 1) {
            addWarning(m_checkpoint,
                fmt::format("The {} holds {} ({}), which are counted together; unpack it to open one.",
                    m_kind, counted(names.size(), "checkpoint"), listed(names)));
        }
        return format;
    }

    /// The file that says which of these variables are trainable; null if they are no SavedModel's.
    FilePtr savedModelOf(std::string_view name) const
    {
        const auto graph = childPath(beforeLast(beforeLast(name, '/'), '/'), "saved_model.pb");
        return name.ends_with("variables/variables.index") && m_store->stat(graph) ? m_store->open(graph)
                                                                                   : nullptr;
    }

    void readMember(std::size_t index)
    {
        const auto& member = m_members[index];
        const auto& name = member.name;
        // macOS adds a "._" file of attributes for each.
        if (ownerOf(member) || lastPart(name, '/').starts_with("._")
            || (name.ends_with(".distcp") && m_store->stat(childPath(beforeLast(name, '/'), ".metadata")))) {
            return;
        }
        const auto inner = m_input.nested(
            member.bytes, name.ends_with(".distcp") ? Location() : Location{m_store, "./" + name});
        auto& outcome = m_outcomes[index];
        try {
            if (const auto graph = savedModelOf(name)) {
                outcome.parsed = {
                    readSavedVariables(inner, *graph, m_checkpoint).root, &formatNamed("tensorflow")};
            } else if (isIndexName(name) || name.ends_with(".weights.json")
                || lastPart(name, '/') == ".metadata"
                || (!name.ends_with(".json") && isCheckpoint(*member.bytes))) {
                outcome.parsed = readPart(inner, m_checkpoint, name);
            } else if (name == "data" && member.bytes->head(1) == "{") {
                outcome.parsed.root = parseJson(member.bytes->whole(), m_checkpoint.values);
                noteEncodedPickles(m_checkpoint.values[outcome.parsed.root], m_checkpoint);
            } else {
                return;
            }
        } catch (const FormatError& error) {
            if (m_members.size() == 1) {
                throw;
            }
            outcome.hasFailed = true;
            m_checkpoint.damage.push_back({Damage::Type::Unreadable,
                fmt::format("A member of the {} cannot be read: {}.", m_kind, error.what())});
        }
        claimFor(index);
    }

    void claimFor(std::size_t index)
    {
        const auto& member = m_members[index];
        m_owners.emplace(member.bytes.get(), index);
        for (const auto* opened : m_store->takeOpened()) {
            m_owners.emplace(opened, index);
        }
        // These open their files only when values are read.
        const auto folder = beforeLast(member.name, '/');
        if (lastPart(member.name, '/') == "_METADATA") {
            m_folderOwners.emplace(folder, index);
        } else if (lastPart(member.name, '/') == ".metadata") {
            for (const auto& other : m_members) {
                if (other.name.ends_with(".distcp") && beforeLast(other.name, '/') == folder) {
                    m_owners.emplace(other.bytes.get(), index);
                }
            }
        }
    }

    ValueId joinMembers()
    {
        auto& values = m_checkpoint.values;
        const auto root = values.addDict();
        std::vector<std::string> names;
        std::vector<std::string> strays;
        bool holdsCheckpoint = false;
        bool holdsLeader = false;
        for (std::size_t i = 0; i < m_members.size(); ++i) {
            const auto& name = m_members[i].name;
            const auto& parsed = m_outcomes[i].parsed;
            names.push_back(name);
            if (parsed.root == kNoValue) {
                continue;
            }
            // In place of the index's own name, that of the whole file that it stands for.
            values.put(root, isIndexName(name) ? name.substr(0, name.rfind(".index.")) : name, parsed.root);
            holdsCheckpoint = holdsCheckpoint || parsed.format != nullptr;
            holdsLeader = holdsLeader || leadsOthers(name);
            if ((shardNumber(name) && !name.ends_with(".gguf")) || name.ends_with(".distcp")) {
                strays.push_back(name);
            }
        }
        if (!holdsCheckpoint) {
            throw FormatError(m_checkpoint.damage.empty()
                    ? fmt::format("this {} holds no checkpoint{}{}; unpack it and look inside", m_kind,
                          names.empty() ? "" : ", only ", listed(names))
                    : fmt::format("{} No checkpoint in the {} survives.", m_checkpoint.damage.back().message,
                          m_kind));
        }
        if (!strays.empty()) {
            m_checkpoint.damage.push_back({Damage::Type::Incomplete,
                fmt::format(
                    "The {} holds shards that no index in it names: {}.", m_kind, listed(strays, 2))});
        }
        return holdsLeader && values[root].size() == 1 ? values[root].valueAt(0).id() : root;
    }

    std::vector<std::string> unreadNames() const
    {
        std::vector<std::string> names;
        for (const auto& member : m_members) {
            if (!ownerOf(member)) {
                names.push_back(member.name);
            }
        }
        return names;
    }

    void addParts()
    {
        for (std::size_t i = 0; i < m_members.size(); ++i) {
            const auto& member = m_members[i];
            const auto owner = ownerOf(member);
            if (!owner) {
                continue;
            }
            Part part{.name = member.name,
                .key = m_members[*owner].name,
                .location = {m_store, "./" + member.name},
                .version = {.sizeBytes = member.bytes->size()},
                .format = m_outcomes[i].parsed.format,
                .root = m_outcomes[i].parsed.root,
                .isMember = true};
            if (*owner != i && m_members[*owner].bytes == member.bytes) {
                part.role = PartRole::Ignored;
                part.note = fmt::format("Another name for {}.", part.key);
            } else if (m_outcomes[i].hasFailed) {
                part.note = "It cannot be read.";
            }
            m_checkpoint.addPart(std::move(part));
        }
    }

    const Input& m_input;
    std::string_view m_kind;
    const std::vector<ArchiveMember>& m_members;
    Checkpoint& m_checkpoint;
    std::shared_ptr<const ArchiveStore> m_store;
    std::vector<Outcome> m_outcomes;
    std::map<const ByteSource*, std::size_t> m_owners;
    std::map<std::string, std::size_t, std::less<>> m_folderOwners;
};

} // namespace

Parsed readMembers(const Input& input, std::string_view kind, const std::vector<ArchiveMember>& members,
    Checkpoint& checkpoint, bool addsParts)
{
    return MemberReader(input, kind, members, checkpoint).read(addsParts);
}

Parsed readTar(const Input& input, Checkpoint& checkpoint)
{
    const auto tar = listTar(input.bytes);
    if (std::ranges::count_if(tar.members,
            [](const ArchiveMember& each) { return isOneOf(each.name, {"pickle", "tensors", "storages"}); })
        == 3) {
        throw FormatError(
            "this is the tar that PyTorch 0.1 saved, which ckptview does not read; load it with "
            "torch and save it again");
    }
    if (tar.missingBytes) {
        noteTruncation(checkpoint, *tar.missingBytes, true);
    }
    if (!tar.fault.empty()) {
        checkpoint.damage.push_back(
            {Damage::Type::Unreadable, fmt::format("The rest of the tar is lost: {}.", tar.fault)});
    }
    noteUnreadBytes(checkpoint, tar.trailingBytes, "the end of the tar");
    // Only the members of a tar that was opened by itself can stand where a folder's files would.
    const bool addsParts =
        checkpoint.layout.empty() && checkpoint.parts.size() == 1 && input.part == &checkpoint.parts.front();
    Parsed parsed;
    try {
        parsed = readMembers(input, "tar", tar.members, checkpoint, addsParts);
    } catch (const FormatError& error) {
        if (tar.unread.empty()) {
            throw;
        }
        throw FormatError(fmt::format("{} (not read: {})", error.what(), listed(tar.unread)));
    }
    if (!tar.unread.empty()) {
        checkpoint.omissions.push_back({Omission::Type::UnreadBytes,
            fmt::format("These members of the tar were not read: {}.", listed(tar.unread))});
    }
    return parsed;
}

} // namespace ckptview
