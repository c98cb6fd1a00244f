#include "core/layouts/leftovers.h"

#include "core/conventions/words.h"
#include "core/formats/tensorflow/bundle_reader.h"
#include "core/io/cancel.h"
#include "core/io/text.h"
#include "core/layouts/part_names.h"
#include "core/logs/file_names.h"

#include <fmt/format.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// A dataset may lie beside a model. Past these, a folder is one row.
constexpr std::size_t kMostLeftovers = 20'000;
constexpr std::size_t kDeepestLeftover = 16;

std::string noteOnOrbaxFile(const std::string& path)
{
    const bool isBookkeeping =
        isOneOf(lastPart(path, '/'),
            {"_CHECKPOINT_METADATA", "_sharding", "commit_success.txt", "checkpoint", "orbax.checkpoint"})
        || contains(path, "array_metadatas/");
    return isBookkeeping ? "Orbax's record of how it saved, which holds no weights." : "";
}

std::string noteOnTensorFlowFile(std::string_view name)
{
    if (name == "checkpoint") {
        return "TensorFlow's list of the folder's checkpoints.";
    }
    const bool isOfGraph = name.ends_with(".meta") || name.ends_with(".pbtxt")
        || isOneOf(name, {"fingerprint.pb", "keras_metadata.pb"});
    return isOfGraph ? "It describes TensorFlow's graph, and holds no variables." : "";
}

/// What TensorFlow and Orbax write beside a checkpoint; "" for any other file.
std::string noteOnSavedFile(const Checkpoint& checkpoint, const std::string& path)
{
    const auto name = lastPart(path, '/');
    if (checkpoint.layout == "orbax") {
        if (name == "manifest.ocdbt" || lastPart(beforeLast(path, '/'), '/') == "d") {
            return "A part of Orbax's store that its final index does not need.";
        }
        for (auto folder = beforeLast(path, '/'); !folder.empty(); folder = beforeLast(folder, '/')) {
            if (checkpoint.partNamed.contains(childPath(folder, ".zarray"))
                || checkpoint.partNamed.contains(childPath(folder, "zarr.json"))) {
                return "A chunk that was not read: its array is damaged, not decoded, or no part of the "
                       "tree.";
            }
        }
        return noteOnOrbaxFile(path);
    }
    // An archive's format says whose its members are.
    if (checkpoint.format != nullptr && checkpoint.format->name == "tar") {
        const auto framework = checkpoint.format->framework;
        return framework == Framework::TensorFlow                 ? noteOnTensorFlowFile(name)
            : framework == Framework::Jax && name != "checkpoint" ? noteOnOrbaxFile(path)
                                                                  : "";
    }
    if (checkpoint.parts.empty() || !checkpoint.parts.front().name.ends_with(".index")) {
        return {};
    }
    if (auto note = noteOnTensorFlowFile(name); !note.empty()) {
        return note;
    }
    const auto prefix = name.ends_with(".index") ? beforeLast(name, '.') : prefixOfDataFile(name);
    if (prefix && checkpoint.partNamed.contains(childPath(beforeLast(path, '/'), *prefix) + ".index")
        && checkpoint.partNamed.at(childPath(beforeLast(path, '/'), *prefix) + ".index")->role
            != PartRole::Ignored) {
        return "A data file in which the index places nothing.";
    }
    return prefix ? fmt::format("It belongs to {}, a checkpoint of its own.", *prefix) : "";
}

class LeftoverWalk {
public:
    explicit LeftoverWalk(Checkpoint& checkpoint)
        : m_checkpoint(checkpoint)
    {
        for (const auto& part : checkpoint.parts) {
            if (part.role != PartRole::Ignored
                && (contains(part.name, ".index.") || part.name.ends_with(".metadata"))) {
                m_indexOf[seriesOf(part.name)] = part.name;
            }
        }
    }

    void visit(const Listing& folder, const std::string& prefix, std::size_t depth)
    {
        for (const auto& entry : folder.entries()) {
            throwIfCancelled();
            Part part{childPath(prefix, entry.name), PartRole::Ignored, {}, {},
                folder.location().child(entry.name), entry.version};
            if (m_checkpoint.partNamed.contains(part.name)) {
                continue;
            }
            if (!entry.isFolder()) {
                explain(entry, part);
            } else if (entry.isLink) {
                part.note = "A link to a folder, which was not followed.";
            } else if (depth >= kDeepestLeftover || m_added >= kMostLeftovers) {
                part.note = "A folder that was not listed, since there are so many files.";
            } else if (const auto& inner = *folder.folder(entry.name); inner.fault().empty()) {
                visit(inner, part.name, depth + 1);
                continue;
            } else {
                part.note = fmt::format("A folder that cannot be listed: {}.", inner.fault());
                m_unread.push_back(part.name);
            }
            if (!entry.isFile()) {
                part.version.sizeBytes = 0;
            }
            m_checkpoint.addPart(std::move(part));
            ++m_added;
        }
    }

    void addOmissions() const
    {
        for (const auto& [index, shards] : m_strays) {
            m_checkpoint.omissions.push_back({Omission::Type::StaleFiles,
                fmt::format("The folder holds shards of another save ({}). The library loads those that {} "
                            "names, as was done here.",
                    listed(shards, 2), index)});
        }
        if (!m_unread.empty()) {
            m_checkpoint.omissions.push_back({Omission::Type::UnreadFile,
                fmt::format("Not read, though {} may hold weights: {}.", m_unread.size() == 1 ? "it" : "they",
                    listed(m_unread))});
        }
    }

private:
    /// The same for an index and for any shard that could be one of its own.
    static std::string seriesOf(const std::string& path)
    {
        return path.ends_with(".metadata") || path.ends_with(".distcp") ? std::string(beforeLast(path, '/'))
                                                                        : unshardedName(path);
    }

    void explain(const Entry& entry, Part& part)
    {
        const auto& name = entry.name;
        const auto* log = logKindOf(name);
        const auto index = shardNumber(name) || name.ends_with(".distcp")
            ? m_indexOf.find(seriesOf(part.name))
            : m_indexOf.end();
        if (!entry.isFile()) {
            part.note =
                entry.type == Entry::Type::BrokenLink ? "A link that leads nowhere." : "A pipe or a device.";
        } else if (part.name.starts_with('.') || contains(part.name, "/.")) {
            part.note = "A hidden file.";
        } else if (part.name.starts_with("checkpoint-") && contains(part.name, "/")) {
            part.note =
                fmt::format("It belongs to {}, a checkpoint of its own.", split(part.name, '/').front());
        } else if (log != nullptr && (log->expectation == Expectation::Log || hasWord(name, {"log"}))) {
            part.role = PartRole::Log;
        } else if (auto note = noteOnSavedFile(m_checkpoint, part.name); !note.empty()) {
            part.note = std::move(note);
        } else if (index != m_indexOf.end()) {
            part.note = fmt::format("A shard that {} does not name.", index->second);
            if (entry.version.sizeBytes > 0) {
                m_strays[index->second].push_back(part.name);
            }
        } else if (isNamedLikeWeights(name)) {
            part.note = "It may hold weights, but is no part of this checkpoint; open it by itself.";
            m_unread.push_back(part.name);
        } else if (hasWord(name,
                       {"tokenizer", "vocab", "merges", "tokens", "spiece", "sentencepiece", "template"})) {
            part.note = "A tokenizer's file, which holds no weights.";
        } else {
            part.note = "Its name is not that of weights, training state, a config or a log.";
        }
    }

    Checkpoint& m_checkpoint;
    std::map<std::string, std::string> m_indexOf;
    std::map<std::string, std::vector<std::string>> m_strays;
    std::vector<std::string> m_unread;
    std::size_t m_added = 0;
};

} // namespace

void addLeftovers(const Listing& folder, Checkpoint& checkpoint)
{
    LeftoverWalk walk(checkpoint);
    walk.visit(folder, "", 0);
    walk.addOmissions();
}

} // namespace ckptview
