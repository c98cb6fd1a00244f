#include "core/formats/torch/distributed_reader.h"

#include "core/formats/torch/torch_zip_reader.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"
#include "core/formats/registry.h"

#include <fmt/format.h>

#include <map>

// The index is a pickle with three dicts:
//   state_dict_metadata   flat name -> a tensor's dtype, size and chunks, or a mark for any other value
//   storage_data          (flat name, chunk's origin) -> a range of a file, which is a torch.save zip
//   planner_data          flat name -> the keys that led to it before flattening

namespace ckptview {
namespace {

/// Past this, a value that is not a tensor is shown as bytes rather than unpickled.
constexpr std::uint64_t kLargestLoadedItemBytes = 16 << 20;

/// The tree that the planner flattened.
class PlannerTree {
public:
    /// False if the path is no path, or collides with another.
    bool insert(const std::vector<Value>& path, ValueId value, Values& values)
    {
        if (path.empty()) {
            return false;
        }
        std::size_t at = 0;
        for (const auto key : path) {
            if (m_nodes[at].leaf != kNoValue) {
                return false;
            }
            const auto label = key.label();
            values.chargeText(label.size());
            const auto [place, isNew] = m_children.try_emplace({at, label}, m_nodes.size());
            if (isNew) {
                values.chargeText(4 * sizeof(Node));
                m_nodes[at].children.push_back(m_nodes.size());
                m_nodes.push_back({key.id()});
            }
            at = place->second;
        }
        if (m_nodes[at].leaf != kNoValue || !m_nodes[at].children.empty()) {
            return false;
        }
        m_nodes[at].leaf = value;
        return true;
    }

    ValueId build(Values& values, std::size_t at = 0) const
    {
        const auto& node = m_nodes[at];
        if (node.leaf != kNoValue) {
            return node.leaf;
        }
        // The planner turns a dict's keys into text, so numbers are positions in a list.
        const auto count = node.children.size();
        const bool isList = at != 0 && std::ranges::all_of(node.children, [&](std::size_t child) {
            return static_cast<std::uint64_t>(values[m_nodes[child].key].integer().value_or(-1)) < count;
        });
        std::vector<ValueId> items(isList ? count : 0);
        for (const auto child : node.children) {
            const auto key = m_nodes[child].key;
            if (isList) {
                items[values[key].asCount("a position")] = build(values, child);
            } else {
                items.insert(items.end(), {key, build(values, child)});
            }
        }
        return values.addContainer(isList ? Kind::List : Kind::Dict, std::move(items));
    }

private:
    struct Node {
        ValueId key = kNoValue;
        ValueId leaf = kNoValue;
        std::vector<std::size_t> children;
    };

    std::vector<Node> m_nodes = std::vector<Node>(1);
    std::map<std::pair<std::size_t, std::string>, std::size_t> m_children;
};

/// The .distcp files, and the values that their ranges hold.
class RankFiles {
public:
    RankFiles(const Input& input, Checkpoint& checkpoint)
        : m_input(input)
        , m_checkpoint(checkpoint)
    {
    }

    /// Notes how long the range's file should be.
    void expect(Value range)
    {
        auto& file = open(range["relative_path"].text());
        file.end = std::max(file.end, endOf(range));
    }

    /// Throws TruncatedError where the end of the file cuts the range's own index.
    ValueId load(Value range, std::uint64_t largestBytes = UINT64_MAX)
    {
        const auto& name = range["relative_path"].text();
        auto& file = open(name);
        if (!file.bytes) {
            throw FormatError(file.fault);
        }
        const auto offset = range["offset"].asCount("a range's offset");
        const auto end = endOf(range);
        const auto size = file.bytes->size();
        const bool isCut = end > size;
        const auto bytes =
            sliceOf(file.bytes, std::min(offset, size), std::min(end, size) - std::min(offset, size));
        if (bytes->size() > size - file.loadedBytes) {
            throw FormatError(fmt::format("the index gives overlapping ranges of {}", name));
        }
        file.loadedBytes += bytes->size();
        if (end - offset > largestBytes) {
            return m_checkpoint.values.addBytes(bytes);
        }
        try {
            const auto value = readRange(m_input.nested(bytes), name);
            const auto* array = m_checkpoint.values[value].array();
            if (array != nullptr && array->isDamaged() && !isCut) {
                throw FormatError("its storage is damaged");
            }
            return value;
        } catch (const FormatError& error) {
            if (isCut) {
                throw TruncatedError(fmt::format("{} ends before this part of it", name));
            }
            throw FormatError(
                fmt::format("the range at byte {} of {} cannot be read: {}", offset, name, error.what()));
        }
    }

    void reportDamage() const
    {
        for (const auto& [name, file] : m_files) {
            if (!file.bytes) {
                m_checkpoint.damage.push_back(
                    {Damage::Type::Unreadable, fmt::format("A shard cannot be read: {}.", file.fault)});
            } else if (file.end > file.bytes->size()) {
                noteTruncation(m_checkpoint, file.end - file.bytes->size(), false, name);
            }
        }
    }

private:
    struct File {
        SourcePtr bytes;
        std::string fault;
        std::uint64_t end = 0;
        std::uint64_t loadedBytes = 0;
    };

    static std::uint64_t endOf(Value range)
    {
        return checkedSum(
            range["offset"].asCount("a range's offset"), range["length"].asCount("a range's length"));
    }

    File& open(const std::string& name)
    {
        limits::require(name.size(), 255, "the length of a file's name");
        const auto [place, isNew] = m_files.try_emplace(name);
        auto& file = place->second;
        if (isNew) {
            try {
                file.bytes = openNeighbour(m_checkpoint, m_input, name).bytes;
            } catch (const FormatError& error) {
                file.fault = error.what();
            }
        }
        return file;
    }

    ValueId readRange(const Input& range, const std::string& fileName)
    {
        // Finding a zip's directory reads 64 KiB of its tail. With thousands of chunks, walking their
        // few local headers is far cheaper.
        std::uint64_t missingBytes = 0;
        const auto zip = recoverZip(range, missingBytes);
        const auto folder = zip.folderHolding("data.pkl");
        if (!folder) {
            throw FormatError("it is not a torch.save zip");
        }
        for (const auto& entry : zip.entries()) {
            if (entry.crc != 0 && entry.name.starts_with(*folder + "data")) {
                m_checkpoint.checksums.push_back({entry.bytes, entry.crc, fileName + ": " + entry.name});
            }
        }
        return readTorchZip(range, zip, m_checkpoint).root;
    }

    const Input& m_input;
    Checkpoint& m_checkpoint;
    std::map<std::string, File> m_files;
};

class DistributedReader {
public:
    DistributedReader(const Input& input, Checkpoint& checkpoint)
        : m_checkpoint(checkpoint)
        , m_values(checkpoint.values)
        , m_files(input, checkpoint)
    {
    }

    ValueId read(Value index)
    {
        const auto items = index["state_dict_metadata"];
        const auto ranges = index["storage_data"];
        if (!items.is(Kind::Dict) || !ranges.is(Kind::Dict)) {
            throw FormatError(
                "the index of this distributed checkpoint lacks state_dict_metadata or storage_data");
        }
        for (std::size_t i = 0; i < ranges.size(); ++i) {
            m_files.expect(ranges.valueAt(i));
            const auto origin = ranges.keyAt(i)["offset"];
            m_ranges[{ranges.keyAt(i)["fqn"].text(),
                origin.isSequence() ? origin.asShape("a chunk's origin") : Shape()}] = ranges.valueAt(i);
        }
        std::map<std::string, Value> paths;
        for (const auto& [name, path] : index["planner_data"].members()) {
            paths[name] = path.size() <= limits::kNesting ? path : Value();
        }

        PlannerTree tree;
        for (const auto& [name, item] : items.members()) {
            const auto value = item["chunks"] ? m_values.addTensor(tensorOf(name, item)) : valueOf(name);
            if (!tree.insert(paths[name].list(), value, m_values)
                && !tree.insert({m_values[m_values.addText(name)]}, value, m_values)) {
                throw FormatError(fmt::format("the index has two items called {}", name));
            }
        }
        m_files.reportDamage();
        if (!m_lostValues.empty()) {
            m_checkpoint.damage.push_back({Damage::Type::Unreadable,
                fmt::format("These values cannot be read, and show as None: {}.", listed(m_lostValues))});
        }
        return tree.build(m_values);
    }

private:
    Value rangeOf(std::string_view name, const Shape& origin) const
    {
        const auto found = m_ranges.find({name, origin});
        if (found == m_ranges.end()) {
            throw FormatError("the index does not say where it is stored");
        }
        return found->second;
    }

    ValueId valueOf(const std::string& name)
    {
        try {
            const auto range = rangeOf(name, {});
            return m_files.load(
                range, range["transform_descriptors"].size() > 0 ? 0 : kLargestLoadedItemBytes);
        } catch (const FormatError&) {
            m_lostValues.push_back(name);
            return m_values.addNone();
        }
    }

    Array tensorOf(const std::string& name, Value item)
    {
        const auto properties = item["properties"];
        const auto dtypeName = properties["dtype"] ? properties["dtype"] : properties.part(State).at(0);
        const auto dtype = dtypeOfGlobal(dtypeName);
        limits::require(m_chunkCount += item["chunks"].size(), limits::kTensors, "the number of chunks");
        try {
            std::vector<Shard> shards;
            for (const auto chunk : item["chunks"].list()) {
                auto origin = chunk["offsets"].asShape("a chunk's origin");
                auto part = chunkOf(name, origin, dtype, chunk["sizes"].asShape("a chunk's size"));
                shards.push_back({std::move(origin), std::make_shared<Array>(std::move(part))});
            }
            auto array = shardedArray(dtype, item["size"].asShape("its size"), std::move(shards));
            if (dtype == DType::Unknown) {
                array.foreignDType = lastPart(dtypeName.text(), '.');
            }
            return array;
        } catch (const FormatError& error) {
            return shapelessArray(Absence::Unreadable, error.what());
        }
    }

    Array chunkOf(const std::string& name, const Shape& origin, DType dtype, const Shape& shape)
    {
        if (elementCount(shape) == 0) {
            return describedArray(dtype, shape);
        }
        try {
            const auto range = rangeOf(name, origin);
            if (const auto transforms = range["transform_descriptors"]; transforms.size() > 0) {
                return absentArray(dtype, shape, Absence::Unsupported,
                    fmt::format("its shards are encoded with {}", transforms.at(0).label().substr(0, 100)));
            }
            const auto* array = m_values[m_files.load(range)].array();
            if (array == nullptr || array->shape != shape) {
                throw FormatError("one of its shards is not the tensor that the index describes");
            }
            return *array;
        } catch (const TruncatedError& error) {
            return absentArray(dtype, shape, Absence::Truncated, error.what());
        } catch (const FormatError& error) {
            return absentArray(dtype, shape, Absence::Unreadable, error.what());
        }
    }

    Checkpoint& m_checkpoint;
    Values& m_values;
    RankFiles m_files;
    std::map<std::pair<std::string_view, Shape>, Value> m_ranges;
    std::vector<std::string> m_lostValues;
    std::uint64_t m_chunkCount = 0;
};

} // namespace

bool isTorchDistributed(const ByteSource& bytes)
{
    // The pickle's first name is the class of the index.
    const auto head = bytes.head(80);
    return head.starts_with('\x80') && head.find("torch.distributed.") < 16
        && contains(head, "checkpoint.metadata") && contains(head, "Metadata");
}

Parsed readTorchDistributed(const Input& input, Checkpoint& checkpoint)
{
    const auto index = checkpoint.values[readPlainPickle(input, checkpoint).root];
    return {DistributedReader(input, checkpoint).read(index)};
}

Parsed readTorchDistributedRank(const Input& input, Checkpoint& checkpoint)
{
    if (!input.location.parent().child(".metadata").stat()) {
        throw FormatError("this is one rank's share of a torch.distributed checkpoint, and the hidden file "
                          ".metadata, which names its tensors, is not beside it; copy the whole folder");
    }
    return readAny(openNeighbour(checkpoint, input, ".metadata"), checkpoint);
}

} // namespace ckptview
