#include "core/formats/jax/orbax_reader.h"

#include "core/formats/jax/flax_reader.h"
#include "core/formats/jax/folder_keys.h"
#include "core/formats/jax/ocdbt.h"
#include "core/formats/jax/zarr.h"
#include "core/formats/json.h"
#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

namespace ckptview {

namespace {

class OrbaxTree {
public:
    OrbaxTree(const StoredKeys& files, Checkpoint& checkpoint)
        : m_files(files)
        , m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
    {
    }

    /// `processFolders` are given only where the store that joins theirs is missing.
    ValueId read(const std::vector<std::string>& processFolders)
    {
        m_files.expect({"_METADATA", "manifest.ocdbt", "_strings.json", "checkpoint"});
        const auto metadata = jsonIn("_METADATA");
        const auto json = metadata ? metadata->root() : Value();
        if (metadata && !json["tree_metadata"].is(Kind::Dict)) {
            throw FormatError("_METADATA has no \"tree_metadata\" object");
        }
        if (json["custom_metadata"].size() > 0) {
            setMetadata(m_checkpoint, "custom_metadata", json["custom_metadata"].toDatum());
        }
        m_zarr.storesEveryChunk = json["store_array_data_equal_to_fill_value"].isTrue();
        const bool usesOcdbt = json["use_ocdbt"].is(Kind::Bool)
            ? json["use_ocdbt"].isTrue()
            : m_files.find("manifest.ocdbt") || !processFolders.empty();

        const auto root = metadata ? describedTree(json["tree_metadata"]) : aggregate().id();
        if (!metadata) {
            findPlaceholders(m_values[root]);
        }
        m_zarr.keys = usesOcdbt && !m_arrays.empty() ? openStore(processFolders) : m_files;
        readArrays();
        if (!m_zarr.missingKeys.empty()) {
            m_checkpoint.damage.push_back({Damage::Type::Incomplete,
                fmt::format("The checkpoint is incomplete: it lacks {}.", listed(m_zarr.missingKeys))});
        }
        // An OCDBT index is under a checksum, so what it does not name was never written.
        if (!m_zarr.filledArrays.empty() && !usesOcdbt) {
            addWarning(m_checkpoint,
                fmt::format("Chunks of {} have no file. This Orbax leaves out chunks of zeros, so they are "
                            "read as zeros, as it would; a lost file looks the same.",
                    listed(m_zarr.filledArrays)));
        }
        return root;
    }

private:
    /// A value that stands in the tree until its array is read.
    struct AwaitedArray {
        ValueId id;
        std::string name;
        bool isNumber = false;
    };

    std::unique_ptr<JsonDocument> jsonIn(const std::string& name) const
    {
        try {
            const auto file = m_files.find(name);
            return file ? std::make_unique<JsonDocument>(file->whole()) : nullptr;
        } catch (const FormatError& error) {
            throw FormatError(fmt::format("{}: {}", name, error.what()));
        }
    }

    /// Until 2024, small values or the whole tree lay in one msgpack file.
    Value aggregate()
    {
        if (!m_aggregate) {
            const auto file = m_files.find("checkpoint");
            if (!file) {
                throw FormatError("the file checkpoint is missing");
            }
            try {
                m_aggregate = m_values[readFlax({file}, m_checkpoint).root];
            } catch (const FormatError& error) {
                m_aggregate = Value();
                throw FormatError(fmt::format("checkpoint: {}", error.what()));
            }
        }
        return *m_aggregate;
    }

    /// There, an array that lies elsewhere is a text with its name, or TensorStore's description of it.
    void findPlaceholders(Value value)
    {
        constexpr std::string_view kMark = "PLACEHOLDER://";
        if (value.text().starts_with(kMark)) {
            m_arrays.push_back({value.id(), value.text().substr(kMark.size())});
        } else if (value["driver"].text() == "zarr" && value["kvstore"]["path"].is(Kind::Text)) {
            m_arrays.push_back({value.id(), std::string(lastPart(value["kvstore"]["path"].text(), '/'))});
        } else {
            for (const auto& member : value.members()) {
                findPlaceholders(member.value);
            }
        }
    }

    ValueId describedTree(Value leaves)
    {
        limits::require(leaves.size(), limits::kTensors, "the number of tensors");
        const auto root = m_values.addDict();
        std::map<std::pair<ValueId, std::string>, ValueId> branches;
        for (std::size_t i = 0; i < leaves.size(); ++i) {
            std::vector<std::string> keys;
            for (const auto key : leaves.valueAt(i)["key_metadata"].list()) {
                keys.push_back(key["key"].is(Kind::Text) ? key["key"].text() : key["key"].label());
            }
            limits::require(keys.size(), limits::kNesting, "the nesting of a tree");
            if (keys.empty()) {
                throw FormatError("_METADATA has a leaf without keys");
            }
            auto branch = root;
            for (const auto& key : std::span(keys).first(keys.size() - 1)) {
                const auto [inner, isNew] = branches.try_emplace({branch, key});
                if (isNew) {
                    m_values.put(branch, key, inner->second = m_values.addDict());
                }
                branch = inner->second;
            }
            m_values.put(branch, keys.back(), leafAt(keys, leaves.valueAt(i)["value_metadata"]));
        }
        return root;
    }

    ValueId leafAt(const std::vector<std::string>& keys, Value description)
    {
        const auto& type = description["value_type"].text();
        if (isOneOf(type, {"Dict", "List", "Tuple", "NamedTuple"})) {
            return m_values.addContainer(type == "List" ? Kind::List
                    : type == "Tuple"                   ? Kind::Tuple
                                                        : Kind::Dict);
        }
        if (isOneOf(type, {"None", "placeholder"})) {
            return m_values.addNone();
        }
        const auto name = joined(keys, ".");
        try {
            if (description["skip_deserialize"].isTrue()) {
                return aggregatedLeaf(keys);
            }
            if (type == "string") {
                return stringLeaf(name);
            }
        } catch (const FormatError& error) {
            return m_values.addTensor(shapelessArray(Absence::Unreadable, error.what()));
        }
        if (!isOneOf(type, {"jax.Array", "np.ndarray", "scalar"})) {
            m_foreignTypes[name] = type;
        }
        m_arrays.push_back({m_values.addContainer(Kind::List), name, type == "scalar"});
        return m_arrays.back().id;
    }

    ValueId aggregatedLeaf(const std::vector<std::string>& keys)
    {
        auto value = aggregate();
        for (const auto& key : keys) {
            value = value.isSequence() ? value.at(parseUnsigned(key).value_or(SIZE_MAX)) : value[key];
        }
        if (!value) {
            throw FormatError("the file checkpoint does not hold it");
        }
        return value.id();
    }

    ValueId stringLeaf(const std::string& name)
    {
        if (!m_strings) {
            m_strings = jsonIn("_strings.json");
        }
        const auto text = m_strings ? m_strings->root()[name] : Value();
        if (!text) {
            throw FormatError(
                m_strings ? "_strings.json does not hold it" : "the file _strings.json is missing");
        }
        return m_values.addText(text.text());
    }

    StoredKeys openStore(const std::vector<std::string>& processFolders)
    {
        std::vector<std::string> folders{""};
        // The last act of a save joins the processes' stores.
        if (!processFolders.empty()) {
            folders.clear();
            std::ranges::transform(processFolders, std::back_inserter(folders),
                [](const std::string& name) { return name + "/"; });
            m_checkpoint.damage.push_back({Damage::Type::Incomplete,
                "The checkpoint is incomplete: it lacks manifest.ocdbt. What is shown is what each process "
                "wrote."});
        }
        auto store = readOcdbt(m_files, folders);
        noteMissingFiles(m_checkpoint, store.missingFiles);
        if (!store.fault.empty()) {
            m_checkpoint.damage.push_back({Damage::Type::Unreadable,
                fmt::format("A part of the index cannot be read: {}.", store.fault)});
        }
        return std::move(store.keys);
    }

    void readArrays()
    {
        std::vector<std::string> descriptions;
        for (const auto& array : m_arrays) {
            std::ranges::move(ZarrReader::descriptionKeys(array.name), std::back_inserter(descriptions));
        }
        m_zarr.keys.expect(descriptions);
        for (const auto& [id, name, isNumber] : m_arrays) {
            throwIfCancelled();
            const auto known = m_zarr.missingKeys.size();
            auto array = m_zarr.read(name);
            if (m_foreignTypes.contains(name) && !array.shapeKnown) {
                m_zarr.missingKeys.resize(known);
                array = shapelessArray(Absence::Unsupported,
                    fmt::format("a handler of its own saved it, as {}", printable(m_foreignTypes[name])));
            }
            m_values.become(id,
                isNumber ? addAsNumber(std::move(array), m_values) : m_values.addTensor(std::move(array)));
        }
    }

    const StoredKeys& m_files;
    Checkpoint& m_checkpoint;
    Values& m_values;
    ZarrReader m_zarr;
    std::vector<AwaitedArray> m_arrays;
    std::map<std::string, std::string> m_foreignTypes;
    std::optional<Value> m_aggregate;
    std::unique_ptr<JsonDocument> m_strings;
};

} // namespace

bool isOrbax(const ByteSource& bytes)
{
    const auto head = bytes.head(256);
    return trimmed(head).starts_with('{') && contains(head, "\"tree_metadata\"");
}

Parsed readOrbax(const Input& input, Checkpoint& checkpoint)
{
    const auto files = keysBeside(input, checkpoint);
    std::vector<std::string> processFolders;
    if (!files.find("manifest.ocdbt")) {
        for (const auto& entry : input.location.parent().list()) {
            if (entry.isFolder() && entry.name.starts_with("ocdbt.process_")) {
                processFolders.push_back(entry.name);
            }
        }
    }
    return {OrbaxTree(files, checkpoint).read(processFolders)};
}

} // namespace ckptview
