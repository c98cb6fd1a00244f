#include "core/formats/torch/tensor_share.h"

#include "core/formats/torch/torch_pickle.h"
#include "core/io/checked.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

namespace ckptview {

namespace {

/// torch 2.8 keeps a tensor of the ranks, 2.9 a layout of sizes, and later ones a layout for each axis.
Shape sizesOfMesh(Value mesh)
{
    const auto layout = mesh["_layout"];
    if (const auto* ranks = mesh["mesh"].array(); ranks != nullptr && !layout) {
        return ranks->shape;
    }
    Shape sizes;
    for (const auto axis : (layout["axes"] ? layout["axes"]
                 : layout["shape"]         ? layout["shape"]
                                           : layout["sizes"])
             .list()) {
        const auto size = axis["shape"] ? axis["shape"] : axis;
        sizes.push_back(size.isSequence() ? elementCount(size.asShape("its mesh's size"))
                                          : size.asCount("its mesh's size"));
    }
    return sizes;
}

/// For each axis of the tensor, the axes of the mesh that cut it, the coarsest cut first. That is the
/// mesh's own order, but for a strided shard, which cuts each of `split_factor` pieces that later axes made.
std::optional<std::vector<Shape>> cuttingAxes(Value spec, const Shape& mesh, std::size_t rank)
{
    std::vector<Shape> cutters(rank);
    bool isStrided = false;
    for (auto axis = mesh.size(); axis-- > 0;) {
        const auto placement = spec["placements"].at(axis);
        const auto kind = lastPart(placement.className(), '.');
        if (kind == "Replicate") {
            continue;
        }
        const auto dim = placement["dim"].integer();
        if (!isOneOf(kind, {"Shard", "_StridedShard"}) || !dim || std::cmp_greater_equal(*dim, rank)
            || *dim < -static_cast<std::int64_t>(rank)) {
            return std::nullopt;
        }
        auto& order =
            cutters[static_cast<std::size_t>(*dim < 0 ? *dim + static_cast<std::int64_t>(rank) : *dim)];
        const auto pieces = kind == "Shard" ? 1 : placement["split_factor"].asCount("its split factor");
        auto place = order.begin();
        std::uint64_t made = 1;
        while (made < pieces && place != order.end()) {
            made *= mesh[*place++];
        }
        if (made != pieces) {
            return std::nullopt;
        }
        order.insert(place, axis);
        isStrided = isStrided || kind != "Shard";
    }
    for (const auto entry : isStrided ? std::vector<Value>() : spec["shard_order"].list()) {
        const auto dim = entry.part(Arguments).at(0).asCount("its order of shards");
        auto order = entry.part(Arguments).at(1).asShape("its order of shards");
        if (dim >= rank || !std::ranges::is_permutation(order, cutters[dim])) {
            return std::nullopt;
        }
        cutters[dim] = std::move(order);
    }
    return cutters;
}

void placeDTensor(Value tensor, TensorShare& share)
{
    const auto spec =
        tensor.part(State).at(1)["_spec"] ? tensor.part(State).at(1)["_spec"] : tensor.part(State)["_spec"];
    const auto mesh = sizesOfMesh(spec["mesh"]);
    share.ranks = elementCount(mesh);
    const auto* local = tensor.meaning().array();
    const auto cutters = share.ranks == 0 || mesh.empty() || spec["placements"].size() != mesh.size()
        ? std::nullopt
        : cuttingAxes(spec, mesh, share.shape.size());
    if (!cutters || local == nullptr) {
        share.fault = {Absence::Unsupported,
            local == nullptr
                ? "its shards are no plain tensors"
                : "it lies on its ranks in a way that is not known here, such as in partial sums"};
        return;
    }
    const auto saved = spec["mesh"]["_coordinate_on_dim"];
    if (saved && saved.is(Kind::None)) {
        return; // This rank is outside the mesh.
    }
    const auto coordinates = saved.asShape("its place in the mesh");
    if (coordinates.size() != mesh.size() || !std::ranges::equal(coordinates, mesh, std::less())) {
        throw FormatError("its place is outside its mesh");
    }
    Shape origin(share.shape.size());
    auto extent = share.shape;
    for (std::size_t dim = 0; dim < extent.size(); ++dim) {
        // As torch.chunk cuts: the last pieces are shorter or empty.
        for (const auto axis : (*cutters)[dim]) {
            const auto each = ceilDivide(extent[dim], mesh[axis]);
            const auto skipped = std::min(extent[dim], checkedProduct(each, coordinates[axis]));
            origin[dim] += skipped;
            extent[dim] = std::min(each, extent[dim] - skipped);
        }
    }
    if (elementCount(extent) == 0) {
        return;
    }
    if (local->shapeKnown && local->shape != extent) {
        throw FormatError(
            fmt::format("a shard has the shape {}, expected {}", shapeText(local->shape), shapeText(extent)));
    }
    share.shards.push_back({std::move(origin), std::make_shared<Array>(*local)});
}

// Its state is (local shards, metadata, process group, ...).
void placeShardedTensor(Value tensor, TensorShare& share)
{
    const auto state = tensor.part(State);
    share.ranks = state.at(2)["local_world_size"].integer()
        ? state.at(2)["local_world_size"].asCount("its number of ranks")
        : 0;
    for (const auto shard : state.at(0).list()) {
        const auto* local = shard["tensor"].array();
        if (local == nullptr) {
            throw FormatError("one of its shards is no tensor");
        }
        share.shards.push_back({shard["metadata"]["shard_offsets"].asShape("a shard's offset"),
            std::make_shared<Array>(*local)});
    }
}

} // namespace

std::optional<TensorShare> shareOf(Value value)
{
    const auto kind = lastPart(value.className(), '.');
    if (!isOneOf(kind, {"DTensor", "ShardedTensor"}) || !value.className().starts_with("torch.")) {
        return std::nullopt;
    }
    TensorShare share{dtypeOfGlobal(value.part(Arguments).at(1))};
    try {
        auto shape = value.part(Arguments).at(2).asShape("its size");
        storedBytes(share.dtype, elementCount(shape));
        share.shape = std::move(shape);
        (kind == "DTensor" ? placeDTensor : placeShardedTensor)(value, share);
    } catch (const FormatError& error) {
        share.fault = {Absence::Unreadable, error.what()};
    }
    return share;
}

} // namespace ckptview
