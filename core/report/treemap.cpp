#include "core/report/treemap.h"

#include "core/analysis/blocks.h"
#include "core/conventions/layer_kinds.h"
#include "core/conventions/terms.h"
#include "core/io/cancel.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace ckptview {

namespace {

void addToTile(Treemap::Tile& tile, const Checkpoint& checkpoint, TensorId id)
{
    tile.tally.add(checkpoint.array(id));
    tile.tensors.push_back(id);
}

/// A layer's bias is left out of its shape.
std::string detailOfTile(const Treemap::Tile& tile, const Checkpoint& checkpoint)
{
    const auto& shape = checkpoint
                            .array(std::ranges::max(tile.tensors, {},
                                [&](TensorId id) { return checkpoint.array(id).shape.size(); }))
                            .shape;
    std::size_t alike = 0;
    for (const auto id : tile.tensors) {
        const auto& other = checkpoint.array(id).shape;
        if (other != shape && other.size() != std::min<std::size_t>(shape.size() - 1, 1)) {
            return counted(tile.tensors.size(), "tensor");
        }
        alike += other == shape ? 1 : 0;
    }
    return 2 * alike < tile.tensors.size() ? counted(tile.tensors.size(), "tensor")
                                           : (alike == 1 ? "" : withCommas(alike) + " × ") + shapeText(shape);
}

/// Sorts, and makes one of those beyond `most`.
template <class Each>
void keepLargest(std::vector<Each>& tiles, std::size_t most, const Checkpoint& checkpoint)
{
    std::erase_if(tiles, [](const Each& tile) { return tile.tally.elements == 0; });
    std::ranges::stable_sort(tiles, std::greater(), [](const Each& tile) { return tile.tally.elements; });
    if (tiles.size() > most) {
        Each rest;
        rest.tally.name = withCommas(tiles.size() - most + 1) + " others";
        for (const auto& tile : std::span(tiles).subspan(most - 1)) {
            for (const auto id : tile.tensors) {
                addToTile(rest, checkpoint, id);
            }
        }
        tiles.resize(most - 1);
        tiles.push_back(std::move(rest));
    }
    for (auto& tile : tiles) {
        tile.detail = detailOfTile(tile, checkpoint);
    }
}

/// `place` gives a parameter's group and the name of its tile.
TreemapPtr treemapOf(const Survey& survey, const std::vector<std::string>& names,
    const std::function<std::pair<std::size_t, std::string>(std::size_t modelIndex)>& place)
{
    constexpr std::size_t kMostGroups = 48;
    constexpr std::size_t kMostTiles = 64;
    const auto& checkpoint = *survey.checkpoint;
    const auto map = std::make_shared<Treemap>();
    for (const auto& name : names) {
        map->groups.push_back({{{name}}, map->groups.size()});
    }
    std::map<std::pair<std::size_t, std::string>, std::size_t> tiles;
    for (std::size_t index = 0; index < survey.model().tensors.size(); ++index) {
        throwIfCancelled();
        const auto id = survey.model().tensors[index];
        if (survey.facts[id].role != Role::Parameter || survey.facts[id].isRepeat) {
            continue;
        }
        const auto where = place(index);
        auto& group = map->groups[where.first];
        const auto [found, isNew] = tiles.try_emplace(where, group.tiles.size());
        if (isNew) {
            group.tiles.push_back({{where.second}});
        }
        addToTile(group.tiles[found->second], checkpoint, id);
        addToTile(group, checkpoint, id);
        map->parameters += checkpoint.array(id).elements;
    }
    keepLargest(map->groups, kMostGroups, checkpoint);
    for (auto& group : map->groups) {
        keepLargest(group.tiles, kMostTiles, checkpoint);
    }
    return map;
}

/// A parameter such as `cls_token` is a module by itself.
std::string_view moduleOfParameter(std::string_view name)
{
    const auto last = lastPart(name, '.');
    const bool isLayers =
        isOneOf(last, {"weight", "bias", "scale", "gamma", "beta", "embedding", "embeddings"})
        || isTerm(Term::KernelName, last);
    return isLayers && contains(name, ".") ? beforeLast(name, '.') : name;
}

/// The last part, with those before it while it says nothing alone.
std::string_view shortModuleName(std::string_view module)
{
    // An adapter's two factors are one tile, under their layer's name.
    module = module.substr(0, module.find(".lora_"));
    auto rest = module;
    while (contains(rest, ".")
        && (parseUnsigned(lastPart(rest, '.')) || isOneOf(lastPart(rest, '.'), {"dense", "default"}))) {
        rest = beforeLast(rest, '.');
    }
    return module.substr(rest.size() - lastPart(rest, '.').size());
}

/// The squarified layout of Bruls, Huizing and van Wijk: a strip grows while that makes its tiles squarer.
template <class Each>
std::vector<Box> squarified(const std::vector<Each>& tiles, Box room)
{
    const auto sizeAt = [&](std::size_t index) { return static_cast<double>(tiles[index].tally.elements); };
    double left = 0;
    for (std::size_t index = 0; index < tiles.size(); ++index) {
        left += sizeAt(index);
    }
    std::vector<Box> boxes;
    while (boxes.size() < tiles.size()) {
        // Words are wider than tall, so tiles should be too.
        constexpr double kBestAspect = 1.6;
        const bool isColumn = room.width > kBestAspect * room.height;
        const double length = isColumn ? room.height : room.width;
        const double depth = isColumn ? room.width : room.height;
        const auto first = boxes.size();
        double sum = 0;
        auto end = first;
        for (double best = HUGE_VAL; end < tiles.size(); sum += sizeAt(end++)) {
            const double grown = sum + sizeAt(end);
            double worst = 0;
            for (const double size : {sizeAt(first), sizeAt(end)}) {
                const double aspect = (depth * grown / left) / (length * size / grown)
                    * (isColumn ? 1 / kBestAspect : kBestAspect);
                worst = std::max({worst, aspect, 1 / aspect});
            }
            if (std::exchange(best, worst) < worst) {
                break;
            }
        }
        const double thickness = depth * sum / left;
        for (double at = 0; boxes.size() < end;) {
            const double span = length * sizeAt(boxes.size()) / sum;
            boxes.push_back(isColumn ? Box{room.x, room.y + at, thickness, span}
                                     : Box{room.x + at, room.y, span, thickness});
            at += span;
        }
        (isColumn ? room.x : room.y) += thickness;
        (isColumn ? room.width : room.height) -= thickness;
        left -= sum;
    }
    return boxes;
}

double shareOfTile(const Treemap& map, const Treemap::Tile& tile)
{
    return static_cast<double>(tile.tally.elements) / static_cast<double>(map.parameters);
}

} // namespace

std::string Treemap::textOf(const Tile& tile) const
{
    return fmt::format("{}\n{}\n{}, {}, {}", printable(tile.tally.name), tile.detail,
        counted(tile.tally.elements, "parameter"), cellText(shareOfTile(*this, tile), Unit::Share),
        humanBytes(tile.tally.sizeBytes));
}

TreemapPtr treemapByKind(const Survey& survey)
{
    const auto& model = survey.model();
    std::unordered_map<std::string_view, std::size_t> ranks;
    for (std::size_t index = 0; index < model.names.size(); ++index) {
        auto& rank = ranks[moduleOfParameter(model.names[index])];
        rank = std::max(rank, survey.checkpoint->array(model.tensors[index]).shape.size());
    }
    std::vector<std::string> titles;
    for (std::size_t kind = 0; kind < kLayerKindCount; ++kind) {
        titles.emplace_back(titleOf(static_cast<LayerKind>(kind)));
    }
    return treemapOf(survey, titles, [&](std::size_t index) {
        const auto module = moduleOfParameter(model.names[index]);
        return std::pair(static_cast<std::size_t>(layerKindOf(
                             module, ranks.at(module), blockPlaceOf(model.names[index]).has_value())),
            std::string(shortModuleName(module)));
    });
}

TreemapPtr treemapByGroup(const Survey& survey)
{
    std::vector<std::string> names;
    for (const auto& group : survey.grouping.groups) {
        names.push_back(group.name);
    }
    return treemapOf(survey, names, [&](std::size_t index) {
        const std::size_t group = survey.grouping.groupOf[index];
        std::string_view name = survey.model().names[index];
        name.remove_prefix(name.starts_with(names[group] + ".") ? names[group].size() + 1 : 0);
        const auto place = blockPlaceOf(name);
        const std::string tile(place ? place->block : name.substr(0, name.find('.')));
        return std::pair(group,
            parseUnsigned(tile.substr(0, 1)) ? fmt::format("{}.{}", lastPart(names[group], '.'), tile)
                                             : tile);
    });
}

bool kindsSayMore(const Treemap& byKind)
{
    const auto shareOf = [&](LayerKind kind) {
        const auto found =
            std::ranges::find(byKind.groups, static_cast<std::size_t>(kind), &Treemap::Group::colour);
        return found == byKind.groups.end() ? 0 : shareOfTile(byKind, *found);
    };
    return shareOf(LayerKind::Attention) > 0
        && shareOf(LayerKind::Other) + shareOf(LayerKind::Convolution) < 0.25;
}

Table kindTable(const TreemapPtr& byKind)
{
    std::vector<Datum::List> rows;
    for (const auto& group : byKind->groups) {
        rows.push_back({group.tally.name, group.tally.tensors, group.tally.elements, group.tally.sizeBytes,
            shareOfTile(*byKind, group)});
    }
    auto table = tableOf("kinds", "Parameters by kind of layer",
        {{"name", "Kind"}, {"tensors", "Tensors", Unit::Count}, {"parameters", "Parameters", Unit::Count},
            {"bytes", "Size", Unit::Bytes}, {"share", "Share", Unit::Share}},
        std::move(rows));
    table.colour = [byKind](std::size_t row) { return byKind->groups[row].colour; };
    return table;
}

Table treemapTable(const Treemap& map)
{
    std::vector<Datum::List> rows;
    for (const auto& group : map.groups) {
        for (const auto& tile : group.tiles.empty() ? std::vector<Treemap::Tile>(1, group) : group.tiles) {
            rows.push_back({group.tally.name, tile.tally.name, tile.tally.tensors, tile.tally.elements,
                shareOfTile(map, tile)});
        }
    }
    return tableOf("treemap", "Parameters by module",
        {{"group", "Group"}, {"module", "Module"}, {"tensors", "Tensors", Unit::Count},
            {"parameters", "Parameters", Unit::Count}, {"share", "Share", Unit::Share}},
        std::move(rows));
}

std::vector<PlacedTile> layOutTreemap(const Treemap& map, Box room, double headingHeight)
{
    std::vector<PlacedTile> placed;
    for (std::size_t index = 0; auto box : squarified(map.groups, room)) {
        const auto& group = map.groups[index++];
        if (box.height < 2 * headingHeight || box.width < 2 * headingHeight || group.tiles.empty()) {
            placed.push_back({&group, &group, box});
            continue;
        }
        placed.push_back({&group, &group, {box.x, box.y, box.width, headingHeight}});
        box.y += headingHeight;
        box.height -= headingHeight;
        for (std::size_t tile = 0; const auto& inner : squarified(group.tiles, box)) {
            placed.push_back({&group, &group.tiles[tile++], inner});
        }
    }
    return placed;
}

} // namespace ckptview
