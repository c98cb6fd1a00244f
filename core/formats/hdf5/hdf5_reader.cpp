#include "core/formats/hdf5/hdf5_reader.h"

#include "core/formats/format_table.h"
#include "core/formats/hdf5/hdf5_file.h"
#include "core/formats/hdf5/keras_layers.h"
#include "core/formats/json.h"
#include "core/io/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

constexpr std::string_view kKerasWeights = "model.weights.h5";

/// What Keras saves beside the weights.
class KerasDescription {
public:
    explicit KerasDescription(Checkpoint& checkpoint)
        : m_checkpoint(checkpoint)
    {
    }

    /// Absent if it is damaged: the weights can do without.
    Value parse(std::string_view name, const std::function<std::string()>& read)
    {
        try {
            return m_values[parseJson(read(), m_values)];
        } catch (const FormatError& error) {
            m_checkpoint.damage.push_back({Damage::Type::Unreadable,
                fmt::format("The model's {} cannot be read: {}.", name, error.what())});
            return {};
        }
    }

    void setConfig(Value config)
    {
        m_config = config;
        if (const auto count = lambdasIn(config); count > 0) {
            setMetadata(m_checkpoint, "lambda_layers", count);
            m_checkpoint.omissions.push_back({Omission::Type::UnreadFile,
                "Loading the model would run the Python functions of its Lambda layers, which were not "
                "read."});
        }
        std::set<std::string> modes;
        if (addQuantizationModes(config, modes); !modes.empty()) {
            setMetadata(m_checkpoint, "quantization_mode", fmt::format("{}", fmt::join(modes, ", ")));
        }
        if (config["class_name"]) {
            setMetadata(m_checkpoint, "model_class", config["class_name"].toDatum());
        }
        if (config["config"]["name"]) {
            setMetadata(m_checkpoint, "model_name", config["config"]["name"].toDatum());
        }
        if (config["compile_config"].size() > 0) {
            setMetadata(m_checkpoint, "training_config", config["compile_config"].toDatum());
        }
    }

    Value config() const { return m_config; }
    bool isKeras2() const
    {
        const auto version = m_checkpoint.metadataValue("keras_version").text();
        return version.starts_with("1.") || version.starts_with("2.");
    }

private:
    static std::size_t lambdasIn(Value value)
    {
        std::size_t count = value.is(Kind::Dict) && value["class_name"].text() == "Lambda" ? 1 : 0;
        for (std::size_t i = 0; i < value.items().size(); ++i) {
            count += lambdasIn(value.at(i));
        }
        return count;
    }

    /// A quantized layer's dtype policy has a mode, or in early Keras 3 is a name: "int8_from_float32".
    static void addQuantizationModes(Value value, std::set<std::string>& modes)
    {
        if (value.is(Kind::Dict)) {
            const auto& policy = value["dtype"].text();
            if (value["source_name"] && value["mode"].is(Kind::Text)) {
                modes.insert(value["mode"].text());
            } else if (contains(policy, "_from_")) {
                modes.insert(policy.substr(0, policy.find("_from_")));
            }
        }
        for (std::size_t i = 0; i < value.items().size(); ++i) {
            addQuantizationModes(value.at(i), modes);
        }
    }

    Checkpoint& m_checkpoint;
    Values m_values;
    Value m_config;
};

/// The root's go by their names, and the others' as "path@name".
void addAttributes(
    const hdf5::Tree& tree, std::initializer_list<std::string_view> used, Checkpoint& checkpoint)
{
    for (const auto& [id, object] : tree.attributes) {
        for (const auto& [name, value] : object.values) {
            if (!isOneOf(std::string_view(name).substr(0, name.find_last_not_of("0123456789") + 1), used)) {
                checkpoint.values.chargeText(object.path.size());
                setMetadata(checkpoint, id == tree.root ? name : object.path + "@" + name, value);
            }
        }
    }
}

void forEachGroup(Value group, std::set<ValueId>& seen, const std::function<void(Value)>& take)
{
    if (group.is(Kind::Dict) && seen.insert(group.id()).second) {
        take(group);
        for (std::size_t i = 0; i < group.size(); ++i) {
            forEachGroup(group.valueAt(i), seen, take);
        }
    }
}

bool hasNumberedVariables(Value root)
{
    bool found = false;
    std::set<ValueId> seen;
    forEachGroup(root, seen, [&](Value group) {
        // A later shard may begin in the middle of a layer.
        const auto variables = group["vars"];
        found = found || (variables.is(Kind::Dict) && parseUnsigned(variables.keyAt(0).text()));
    });
    return found || (root["vars"].is(Kind::Dict) && root["layers"].is(Kind::Dict));
}

bool hasNamedVariables(const hdf5::Tree& tree, Value root)
{
    return std::ranges::any_of(std::array{root, root["model_weights"]}, [&](Value group) {
        return !tree.attribute(group, "layer_names").isBlank()
            || !tree.attribute(group, "layer_names0").isBlank();
    });
}

void describeNumbered(const hdf5::Tree& tree, const KerasDescription& description, Checkpoint& checkpoint)
{
    if (const auto& name = tree.attribute(checkpoint.values[tree.root]["vars"], "name"); !name.isBlank()) {
        setMetadata(checkpoint, "model_name", name);
    }
    addAttributes(tree, {"name", "dtype"}, checkpoint);
    hdf5::declareNumberedVariables(tree, description.config(), description.isKeras2(), checkpoint);
}

void describeNamed(const hdf5::Tree& tree, Checkpoint& checkpoint)
{
    const auto root = checkpoint.values[tree.root];
    KerasDescription description(checkpoint);
    for (const auto* name : {"keras_version", "backend"}) {
        if (const auto& value = tree.attribute(root, name); !value.isBlank()) {
            setMetadata(checkpoint, name, value);
        }
    }
    if (const auto* text = tree.attribute(root, "model_config").get<std::string>()) {
        description.setConfig(description.parse("config", [&] { return *text; }));
    }
    if (const auto* text = tree.attribute(root, "training_config").get<std::string>()) {
        setMetadata(checkpoint, "training_config",
            description.parse("training config", [&] { return *text; }).toDatum());
    }
    addAttributes(tree,
        {"keras_version", "backend", "model_config", "training_config", "layer_names", "weight_names",
            "dtype"},
        checkpoint);
    hdf5::declareNamedVariables(tree, description.config(), description.isKeras2(), checkpoint);
}

/// An unzipped .keras, as the hub holds it, has its config beside the weights.
void readConfigBeside(const Input& input, KerasDescription& description)
{
    if (!input.location || !lastPart(input.location.path, '/').starts_with("model.weights.")) {
        return;
    }
    try {
        auto text = input.location.parent().child("config.json").open()->whole();
        if (contains(text, "\"class_name\"")) {
            description.setConfig(description.parse("config.json", [&] { return std::move(text); }));
        }
    } catch (const Error& error) {
        if (error.isOutage()) {
            throw;
        }
    }
}

void noteLoneKerasShard(const Input& input, Checkpoint& checkpoint)
{
    constexpr std::string_view kEnding = "_00000.weights.h5";
    const auto& path = input.location.path;
    if (path.size() <= kEnding.size() || !path.ends_with(kEnding.substr(6))) {
        return;
    }
    const auto stem = path.substr(0, path.size() - kEnding.size());
    if (path[stem.size()] != '_' || !parseUnsigned(path.substr(stem.size() + 1, 5))) {
        return;
    }
    const auto index = std::string(lastPart(stem, '/')) + ".weights.json";
    // A trainer may number its whole checkpoints in just this way.
    if (input.location.parent().child(index).stat()) {
        checkpoint.omissions.push_back({Omission::Type::Unjoined,
            fmt::format("This is one shard of the model's weights; open {} for all of them.", index)});
    }
}

/// Adds a shard's groups and tensors to those of the shards before it.
void mergeShard(ValueId into, Value shard, std::set<ValueId>& seen, Values& values)
{
    std::map<std::string, Value> known;
    for (auto& member : values[into].members()) {
        known.emplace(std::move(member.key), member.value);
    }
    for (const auto& [key, value] : shard.members()) {
        if (const auto same = known.find(key); same == known.end()) {
            values.put(into, key, value.id());
        } else if (!value.is(Kind::Dict) || !same->second.is(Kind::Dict)) {
            throw FormatError(fmt::format("it holds {}, as an earlier shard does", printable(key)));
        } else if (seen.insert(value.id()).second) {
            mergeShard(same->second.id(), value, seen, values);
        }
    }
}

hdf5::Tree readNamedTree(const SourcePtr& bytes, std::string_view name, Checkpoint& checkpoint)
{
    const auto known = checkpoint.damage.size();
    try {
        if (!isHdf5(*bytes)) {
            throw FormatError("it is not an HDF5 file");
        }
        auto tree = hdf5::readTree(bytes, checkpoint);
        for (auto& damage : std::span(checkpoint.damage).subspan(known)) {
            damage.message.insert(0, fmt::format("{}: ", name));
        }
        return tree;
    } catch (const FormatError& error) {
        checkpoint.damage.resize(known);
        throw FormatError(error.kind(), fmt::format("{}: {}", name, error.what()));
    }
}

hdf5::Tree readKerasShards(const Input& input, Value weightMap, Checkpoint& checkpoint)
{
    std::set<std::string> names;
    for (const auto& [group, place] : weightMap.members()) {
        for (const auto shard : place.isSequence() ? place.list() : std::vector{place}) {
            names.insert(shard.text());
        }
    }
    expectNeighbours(input, {names.begin(), names.end()});
    hdf5::Tree whole{checkpoint.values.addDict()};
    std::vector<std::string> missing;
    for (const auto& name : names) {
        try {
            const auto shard = openNeighbour(checkpoint, input, name);
            auto tree = readNamedTree(shard.bytes, name, checkpoint);
            if (shard.part != nullptr) {
                shard.part->format = &formatNamed("keras");
            }
            whole.attributes.merge(tree.attributes);
            std::set<ValueId> seen;
            mergeShard(whole.root, checkpoint.values[tree.root], seen, checkpoint.values);
        } catch (const FormatError& error) {
            if (error.kind() == ErrorKind::Missing) {
                missing.push_back(name);
            } else {
                checkpoint.damage.push_back(
                    {Damage::Type::Unreadable, fmt::format("A shard cannot be read: {}.", error.what())});
            }
        }
    }
    noteMissingFiles(checkpoint, missing);
    return whole;
}

/// A shard may be another save's, and so lack what the index places in it.
void noteLostLayers(Value weightMap, Value root, Checkpoint& checkpoint)
{
    std::vector<std::string> lost;
    for (const auto& [path, place] : weightMap.members()) {
        auto group = root;
        for (const auto key : split(path, '/')) {
            group = key.empty() ? group : group[key];
        }
        if (group.size() == 0) {
            lost.push_back(printable(path));
        }
    }
    if (!lost.empty()) {
        checkpoint.damage.push_back({Damage::Type::Incomplete,
            fmt::format("No shard that was read holds {}, which the index names.", listed(lost))});
    }
}

} // namespace

bool isHdf5(const ByteSource& bytes)
{
    return hdf5::findSuperblock(bytes).has_value();
}

Parsed readHdf5(const Input& input, Checkpoint& checkpoint)
{
    const auto tree = hdf5::readTree(input.bytes, checkpoint);
    const auto root = checkpoint.values[tree.root];
    if (hasNamedVariables(tree, root) || !tree.attribute(root, "model_config").isBlank()) {
        describeNamed(tree, checkpoint);
    } else if (hasNumberedVariables(root)) {
        KerasDescription description(checkpoint);
        readConfigBeside(input, description);
        describeNumbered(tree, description, checkpoint);
        noteLoneKerasShard(input, checkpoint);
    } else {
        addAttributes(tree, {}, checkpoint);
        std::set<ValueId> seen;
        forEachGroup(root, seen, [&](Value group) {
            hdf5::sortEntries(checkpoint.values, group.id(),
                [](const Member& a, const Member& b) { return naturalLess(a.key, b.key); });
        });
        return {tree.root};
    }
    return {tree.root, &formatNamed("keras")};
}

bool isKerasArchive(const ZipIndex& zip)
{
    return zip.find(std::string(kKerasWeights)) != nullptr && zip.find("config.json") != nullptr;
}

Parsed readKerasArchive(const Input& /*input*/, const ZipIndex& zip, Checkpoint& checkpoint)
{
    KerasDescription description(checkpoint);
    std::vector<std::string> unread;
    for (const auto& entry : zip.entries()) {
        const auto read = [&] { return entry.bytes->whole(); };
        if (entry.name == "metadata.json") {
            for (const auto& [key, value] : description.parse(entry.name, read).members()) {
                setMetadata(checkpoint, key, value.toDatum());
            }
        } else if (entry.name == "config.json") {
            description.setConfig(description.parse(entry.name, read));
        } else if (entry.name != kKerasWeights) {
            unread.push_back(entry.name);
        }
    }
    if (!unread.empty()) {
        checkpoint.omissions.push_back({Omission::Type::UnreadFile,
            fmt::format("The model's assets were not read: {}.", listed(unread))});
    }
    const auto& weights = zip.find(std::string(kKerasWeights))->bytes;
    for (auto& checksum : checkpoint.checksums) {
        if (checksum.bytes == weights) {
            checksum.entry.clear(); // It covers all tensors, and so must not be blamed on each.
        }
    }
    const auto tree = readNamedTree(weights, kKerasWeights, checkpoint);
    describeNumbered(tree, description, checkpoint);
    return {tree.root};
}

bool isKerasShardIndex(const ByteSource& bytes)
{
    if (bytes.head(1) != "{") {
        return false;
    }
    const auto head = bytes.head(4096);
    return contains(head, "\"weight_map\"") && contains(head, ".weights.h5\"");
}

Parsed readKerasShardIndex(const Input& input, Checkpoint& checkpoint)
{
    const JsonDocument index(input.bytes->whole());
    const auto weightMap = index.root()["weight_map"];
    if (!weightMap.is(Kind::Dict)) {
        throw FormatError("the shard index has no \"weight_map\" object");
    }
    const auto tree = readKerasShards(input, weightMap, checkpoint);
    noteLostLayers(weightMap, checkpoint.values[tree.root], checkpoint);
    KerasDescription description(checkpoint);
    readConfigBeside(input, description);
    describeNumbered(tree, description, checkpoint);
    return {tree.root};
}

} // namespace ckptview
