#include "core/formats/torch/distributed_reader.h"

#include "core/formats/registry.h"
#include "core/formats/torch/distributed_index.h"
#include "core/formats/torch/lazy_chunk.h"
#include "core/formats/torch/torch_zip_reader.h"
#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>
#include <tuple>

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
        return values.addContainer(isList ? Kind::List : Kind::Dict, items);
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
    RankFiles(const Input& input, const DistributedIndex& index, Checkpoint& checkpoint)
        : m_input(input)
        , m_checkpoint(checkpoint)
    {
        std::vector<std::string> names;
        for (const auto& [name, sizeBytes] : index.files) {
            names.push_back(name);
        }
        expectNeighbours(input, names);
        for (const auto& [name, sizeBytes] : index.files) {
            auto& file = m_files.emplace_back(File{std::make_shared<RankFile>(), {}, sizeBytes});
            file.opened->name = name;
            file.opened->depth = input.depth;
            try {
                file.opened->bytes = openNeighbour(checkpoint, input, name).bytes;
            } catch (const FormatError& error) {
                file.fault = error.what();
                file.isMissing = error.kind() == ErrorKind::Missing;
            }
        }
    }

    /// A chunk that is all there is not looked into until its values are wanted.
    Array chunkAt(const StoredRange& range, DType dtype, Shape shape)
    {
        const auto& file = m_files[range.file].opened;
        if (file->bytes && range.offset + range.sizeBytes <= file->bytes->size() && elementBytes(dtype) > 0
            && infoOf(dtype).kind != DTypeKind::Quantized
            && storedBytes(dtype, elementCount(shape)) < range.sizeBytes) {
            claim(range, range.sizeBytes);
            auto array = lazyChunk(file, {range.offset, range.sizeBytes}, dtype, std::move(shape));
            m_checkpoint.checksums.push_back({array.strided()->source, 0, file->name});
            return array;
        }
        const auto* array = m_checkpoint.values[load(range)].array();
        if (array == nullptr || array->shape != shape) {
            throw FormatError("one of its shards is not the tensor that the index describes");
        }
        return *array;
    }

    /// Throws TruncatedError where the end of the file cuts the range's own index.
    ValueId load(const StoredRange& range, std::uint64_t largestBytes = UINT64_MAX)
    {
        const auto& file = *m_files[range.file].opened;
        if (!file.bytes) {
            throw FormatError(m_files[range.file].fault);
        }
        const auto size = file.bytes->size();
        const auto start = std::min(range.offset, size);
        const bool isCut = range.offset + range.sizeBytes > size;
        const auto bytes = sliceOf(file.bytes, start, std::min(range.offset + range.sizeBytes, size) - start);
        claim(range, bytes->size());
        if (range.sizeBytes > largestBytes) {
            return m_checkpoint.values.addBytes(bytes);
        }
        try {
            const auto value = readChunkRange(m_input.nested(bytes), file.name, m_checkpoint);
            const auto* array = m_checkpoint.values[value].array();
            if (array != nullptr && array->isDamaged() && !isCut) {
                throw FormatError("its storage is damaged");
            }
            return value;
        } catch (const FormatError& error) {
            if (isCut) {
                throw TruncatedError(fmt::format("{} ends before this part of it", file.name));
            }
            throw FormatError(fmt::format(
                "the range at byte {} of {} cannot be read: {}", range.offset, file.name, error.what()));
        }
    }

    void reportDamage() const
    {
        std::vector<std::string> missing;
        for (const auto& file : m_files) {
            const auto& [name, bytes] = std::tie(file.opened->name, file.opened->bytes);
            if (!bytes) {
                m_checkpoint.damage.push_back(
                    {Damage::Type::Unreadable, fmt::format("A shard cannot be read: {}.", file.fault)});
            } else if (file.end > bytes->size()) {
                noteTruncation(m_checkpoint, file.end - bytes->size(), false, name);
            } else {
                noteUnreadBytes(m_checkpoint, bytes->size() - file.end, "the last item of " + name);
            }
            if (file.isMissing) {
                missing.push_back(name);
            }
        }
        noteMissingFiles(m_checkpoint, missing);
    }

private:
    struct File {
        std::shared_ptr<RankFile> opened;
        std::string fault;
        /// How long it should be.
        std::uint64_t end = 0;
        std::uint64_t claimedBytes = 0;
        bool isMissing = false;
    };

    void claim(const StoredRange& range, std::uint64_t sizeBytes)
    {
        auto& file = m_files[range.file];
        if (sizeBytes > file.opened->bytes->size() - file.claimedBytes) {
            throw FormatError(fmt::format("the index gives overlapping ranges of {}", file.opened->name));
        }
        file.claimedBytes += sizeBytes;
    }

    const Input& m_input;
    Checkpoint& m_checkpoint;
    std::vector<File> m_files;
};

Array distributedChunk(RankFiles& files, const DistributedItem& item, const StoredRange& chunk, Shape shape)
{
    if (elementCount(shape) == 0) {
        return describedArray(item.dtype, std::move(shape));
    }
    if (!item.encoding.empty()) {
        return absentArray(item.dtype, std::move(shape), Absence::Unsupported,
            "its shards are encoded with " + item.encoding);
    }
    try {
        if (chunk.file == StoredRange::kNowhere) {
            throw FormatError("the index does not say where it is stored");
        }
        return files.chunkAt(chunk, item.dtype, shape);
    } catch (const TruncatedError& error) {
        return absentArray(item.dtype, std::move(shape), Absence::Truncated, error.what());
    } catch (const FormatError& error) {
        return absentArray(item.dtype, std::move(shape), Absence::Unreadable, error.what());
    }
}

Array distributedTensor(RankFiles& files, const DistributedItem& item)
{
    try {
        if (!item.fault.empty()) {
            throw FormatError(item.fault);
        }
        std::vector<Shard> shards;
        shards.reserve(item.chunks.size());
        const auto rank = static_cast<std::ptrdiff_t>(item.shape.size());
        for (auto box = item.boxes.begin(); const auto& chunk : item.chunks) {
            shards.push_back({Shape(box, box + rank),
                std::make_shared<Array>(
                    distributedChunk(files, item, chunk, Shape(box + rank, box + 2 * rank)))});
            box += 2 * rank;
        }
        auto array = shardedArray(item.dtype, item.shape, std::move(shards));
        array.foreignDType = item.foreignDType;
        return array;
    } catch (const FormatError& error) {
        return shapelessArray(Absence::Unreadable, error.what());
    }
}

std::optional<ValueId> distributedValue(RankFiles& files, const DistributedItem& item)
{
    try {
        const auto& range = item.chunks.front();
        return range.file == StoredRange::kNowhere
            ? std::nullopt
            : std::optional(files.load(range, item.encoding.empty() ? kLargestLoadedItemBytes : 0));
    } catch (const FormatError&) {
        return std::nullopt;
    }
}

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
    auto& values = checkpoint.values;
    const auto index = readDistributedIndex(input, checkpoint);
    RankFiles files(input, index, checkpoint);
    PlannerTree tree;
    std::vector<std::string> lost;
    for (const auto& item : index.items) {
        throwIfCancelled();
        const auto read =
            item.isTensor ? values.addTensor(distributedTensor(files, item)) : distributedValue(files, item);
        if (!read) {
            lost.push_back(item.name);
        }
        const auto value = read ? *read : values.addNone();
        std::vector<Value> path;
        for (const auto& key : item.path) {
            path.push_back(values[key.get<std::int64_t>() != nullptr ? values.addInt(*key.get<std::int64_t>())
                                                                     : values.addText(key.text())]);
        }
        if (!tree.insert(path, value, values)
            && !tree.insert({values[values.addText(item.name)]}, value, values)) {
            throw FormatError(fmt::format("the index has two items called {}", item.name));
        }
    }
    files.reportDamage();
    if (!lost.empty()) {
        checkpoint.damage.push_back({Damage::Type::Unreadable,
            fmt::format("These values cannot be read, and show as None: {}.", listed(lost))});
    }
    return {tree.build(values)};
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
