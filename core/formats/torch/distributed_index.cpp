#include "core/formats/torch/distributed_index.h"

#include "core/formats/torch/torch_pickle.h"
#include "core/io/cancel.h"
#include "core/io/checked.h"
#include "core/io/limits.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>
#include <string_view>
#include <unordered_map>

namespace ckptview {

// The index is a pickle with three dicts:
//   state_dict_metadata   flat name -> a tensor's dtype, size and chunks, or a mark for any other value
//   storage_data          (flat name, chunk's origin) -> a range of a file
//   planner_data          flat name -> the keys that led to it before flattening
namespace {

void appendAxes(Value list, std::size_t rank, std::string_view what, std::vector<std::uint64_t>& numbers)
{
    if (!list.isSequence() || list.size() != rank) {
        throw FormatError(fmt::format("{} does not have the tensor's {} axes", what, rank));
    }
    for (std::size_t axis = 0; axis < rank; ++axis) {
        numbers.push_back(list.at(axis).asCount(what));
    }
}

DistributedItem describeItem(const std::string& name, Value entry)
{
    DistributedItem item{name};
    const auto chunks = entry["chunks"];
    item.isTensor = static_cast<bool>(chunks);
    if (!item.isTensor) {
        item.chunks.resize(1);
        return item;
    }
    const auto properties = entry["properties"];
    const auto dtypeName = properties["dtype"] ? properties["dtype"] : properties.part(State).at(0);
    item.dtype = dtypeOfGlobal(dtypeName);
    item.foreignDType = item.dtype == DType::Unknown ? lastPart(dtypeName.text(), '.') : "";
    try {
        item.shape = entry["size"].asShape("its size");
        for (const auto chunk : chunks.list()) {
            appendAxes(chunk["offsets"], item.shape.size(), "a chunk's origin", item.boxes);
            appendAxes(chunk["sizes"], item.shape.size(), "a chunk's size", item.boxes);
            item.chunks.emplace_back();
        }
    } catch (const FormatError& error) {
        item.fault = error.what();
        item.chunks.clear();
    }
    return item;
}

/// Gives each chunk its range.
class RangePlacer {
public:
    explicit RangePlacer(DistributedIndex& index)
        : m_index(index)
        , m_byOrigin(index.items.size())
    {
        for (std::size_t i = 0; i < index.items.size(); ++i) {
            m_itemNamed.emplace(index.items[i].name, i);
        }
    }

    void place(Value key, Value stored)
    {
        const auto& fileName = stored["relative_path"].text();
        limits::require(fileName.size(), 255, "the length of a file's name");
        const auto [file, isNew] = m_fileNamed.try_emplace(fileName, m_index.files.size());
        if (isNew) {
            m_index.files.emplace_back(fileName, 0);
        }
        const StoredRange range{file->second, stored["offset"].asCount("a range's offset"),
            stored["length"].asCount("a range's length")};
        auto& fileBytes = m_index.files[range.file].second;
        fileBytes = std::max(fileBytes, checkedSum(range.offset, range.sizeBytes));

        const auto named = m_itemNamed.find(key["fqn"].text());
        if (named == m_itemNamed.end()) {
            return;
        }
        auto& item = m_index.items[named->second];
        if (const auto transforms = stored["transform_descriptors"]; transforms.size() > 0) {
            item.encoding = transforms.at(0).label().substr(0, 100);
        }
        const auto origin = key["offset"];
        m_origin.clear();
        for (std::size_t axis = 0;
            origin.isSequence() && axis < std::min<std::size_t>(origin.size(), limits::kRank); ++axis) {
            m_origin.push_back(origin.at(axis).asCount("a chunk's origin"));
        }
        if (auto* chunk = chunkAtOrigin(named->second)) {
            *chunk = range;
        }
    }

private:
    StoredRange* chunkAtOrigin(std::size_t position)
    {
        auto& item = m_index.items[position];
        const auto rank = item.shape.size();
        const auto originOf = [&](std::uint32_t chunk) {
            return std::span<const std::uint64_t>(item.boxes).subspan(2 * rank * chunk, rank);
        };
        const auto isBefore = [](std::span<const std::uint64_t> a, std::span<const std::uint64_t> b) {
            return std::ranges::lexicographical_compare(a, b);
        };
        auto& order = m_byOrigin[position];
        if (order.empty()) {
            // An empty chunk may share its origin with the one that has the values.
            for (std::uint32_t chunk = 0; chunk < item.chunks.size(); ++chunk) {
                if (std::ranges::count(std::span(item.boxes).subspan(2 * rank * chunk + rank, rank), 0U)
                    == 0) {
                    order.push_back(chunk);
                }
            }
            std::ranges::sort(order, isBefore, originOf);
        }
        const auto found =
            std::ranges::lower_bound(order, std::span<const std::uint64_t>(m_origin), isBefore, originOf);
        return found != order.end() && std::ranges::equal(originOf(*found), m_origin) ? &item.chunks[*found]
                                                                                      : nullptr;
    }

    DistributedIndex& m_index;
    std::unordered_map<std::string_view, std::size_t> m_itemNamed;
    std::unordered_map<std::string_view, std::size_t> m_fileNamed;
    std::vector<std::vector<std::uint32_t>> m_byOrigin;
    Shape m_origin;
};

} // namespace

DistributedIndex readDistributedIndex(const Input& input, Checkpoint& checkpoint)
{
    Checkpoint scratch;
    const auto root = scratch.values[readPlainPickle(input, scratch).root];
    checkpoint.imports.insert(checkpoint.imports.end(), scratch.imports.begin(), scratch.imports.end());
    checkpoint.omissions.insert(
        checkpoint.omissions.end(), scratch.omissions.begin(), scratch.omissions.end());

    const auto entries = root["state_dict_metadata"];
    const auto ranges = root["storage_data"];
    if (!entries.is(Kind::Dict) || !ranges.is(Kind::Dict)) {
        throw FormatError(
            "the index of this distributed checkpoint lacks state_dict_metadata or storage_data");
    }
    std::map<std::string, Value> paths;
    for (const auto& [name, path] : root["planner_data"].members()) {
        paths[name] = path.size() <= limits::kNesting ? path : Value();
    }
    DistributedIndex index;
    std::uint64_t chunks = 0;
    std::uint64_t axes = 0;
    for (const auto& [name, entry] : entries.members()) {
        throwIfCancelled();
        limits::require(chunks += entry["chunks"].size() + 1, limits::kTensors, "the number of chunks");
        limits::require(axes += entry["chunks"].size() * entry["size"].size(), limits::kObjects,
            "the number of the chunks' axes");
        auto& item = index.items.emplace_back(describeItem(name, entry));
        for (const auto key : paths[name].list()) {
            item.path.push_back(key.integer() ? Datum(key.integer()) : Datum(key.label()));
            checkpoint.values.chargeText(sizeof(Datum) + key.text().size());
        }
    }
    RangePlacer placer(index);
    for (std::size_t i = 0; i < ranges.size(); ++i) {
        throwIfCancelled();
        placer.place(ranges.keyAt(i), ranges.valueAt(i));
    }
    return index;
}

} // namespace ckptview
