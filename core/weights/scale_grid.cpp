#include "core/weights/scale_grid.h"

#include "core/io/checked.h"
#include "core/weights/codes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace ckptview {

namespace {

/// Rows and columns.
using CellSize = std::pair<std::uint64_t, std::uint64_t>;

/// transformers' fp8 has one size; compressed-tensors has one for each group of layers.
std::vector<CellSize> declaredCellSizes(Value settings, std::uint64_t rows, std::uint64_t columns)
{
    std::vector<CellSize> sizes;
    const auto add = [&](Value height, Value width) {
        if (height.integer().value_or(1) > 0 && width.integer().value_or(0) > 0) {
            sizes.emplace_back(height.integer().value_or(1), *width.integer());
        }
    };
    add(settings["weight_block_size"].at(0), settings["weight_block_size"].at(1));
    for (const auto& [name, group] : settings["config_groups"].members()) {
        const auto weights = group["weights"];
        const auto& strategy = weights["strategy"].text();
        if (strategy == "tensor") {
            sizes.emplace_back(rows, columns);
        } else if (strategy == "channel") {
            sizes.emplace_back(1, columns);
        } else if (strategy == "block") {
            add(weights["block_structure"].at(0), weights["block_structure"].at(1));
        } else {
            add({}, weights["group_size"]);
        }
    }
    return sizes;
}

} // namespace

Grid gridOfScale(Layer& layer, std::string_view scale)
{
    const auto& shape = *layer.shape;
    const auto scales = layer.required(scale);
    const auto rows = shape.size() < 2 ? 1 : shape[shape.size() - 2];
    const auto columns = shape.back();
    Grid grid{.stacked = scales->elements == 1 ? 1 : stackedIn(shape)};
    if (scales->elements % grid.stacked != 0 || scales->shape.size() > std::max<std::size_t>(shape.size(), 2)
        || (grid.stacked > 1 && scales->shape.front() != shape.front())
        || !(isFloat(scales->dtype) || scales->dtype == DType::UInt8)) {
        layer.refuse(scale, "a grid of floats over " + shapeText(shape));
    }
    const auto width =
        scales->shape.size() >= std::max<std::size_t>(shape.size(), 2) ? scales->shape.back() : 1;
    const auto height = scales->elements / grid.stacked / width;
    const auto allRows = rowsOf(shape) / grid.stacked;

    auto sizes = declaredCellSizes(layer.settings, allRows, columns);
    const bool isDeclared = !sizes.empty();
    if (scales->dtype == DType::UInt8 || scales->dtype == DType::Float8E8M0) {
        // The MX formats' own group, which a model may have beside the config's blocks.
        sizes.emplace_back(1, 32);
    }
    if (!isDeclared) {
        // The usual block goes first: where the last one is cut short, an even split may fit as well, and is
        // wrong.
        if (scale.ends_with("_inv") || height < rows) {
            sizes.emplace_back(128, 128);
        }
        // A flat list has a scale for each row, or one for all.
        const bool isFlat = scales->shape.size() < 2 && height != 1 && height != rows;
        if (height > 0 && allRows % height == 0 && columns % width == 0 && !isFlat) {
            sizes.emplace_back(allRows / height, columns / width);
        }
    }
    const auto size = std::ranges::find_if(sizes, [&](CellSize each) {
        return ceilDivide(allRows, each.first) == height && ceilDivide(columns, each.second) == width;
    });
    if (size == sizes.end()) {
        layer.refuse(scale,
            isDeclared ? fmt::format("one for each {} by {} of {}, as the config says", sizes[0].first,
                             sizes[0].second, shapeText(shape))
                       : "a grid that fits " + shapeText(shape));
    }
    if (!isDeclared && size->first == 128
        && ((height > 1 && allRows % size->first != 0) || (width > 1 && columns % size->second != 0))) {
        layer.assumption =
            "No config gives the size of the blocks that share a scale, so they are taken as 128 by 128.";
    }
    std::tie(grid.cellRows, grid.cellColumns) = *size;
    grid.scales = scales->dtype != DType::UInt8
        ? matrixOf(scales, width)
        : codesAlongRows(scales, scales->elements / width, width, packingOfFloats(DType::Float8E8M0));
    return grid;
}

} // namespace ckptview
