#pragma once

#include "core/report/table.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// A model's tensors by kind (down) and repeated block (across).
struct LayerGrid {
    struct Item {
        std::string name;
        /// What the maker of the map knows it by: a tensor, or a row of a diff.
        std::uint32_t id = 0;
    };
    /// One stack of blocks, or the modules outside all stacks.
    struct Panel {
        std::string title;
        std::vector<std::string> columns;
        std::vector<std::string> rows;
        /// Row by row, positions in `items`. Experts share a cell, as do neighbours in a very long stack.
        std::vector<std::vector<std::uint32_t>> cells;
    };

    std::vector<Item> items;
    std::vector<Panel> panels;
    /// Items of the kinds and stacks for which there is no room.
    std::size_t leftOut = 0;
};

using LayerGridPtr = std::shared_ptr<const LayerGrid>;

/// `items` are in the order of the model's layers.
LayerGridPtr layerGridOf(std::vector<LayerGrid::Item> items);

struct LayerReading {
    /// Of the tensors that share a cell, the one with the latest of these is shown.
    enum class State : std::uint8_t { Empty, Same, Value, Unknown, Unmatched, Pending, NonFinite };

    State state = State::Empty;
    double value = 0;
};

/// A grid, coloured by one figure of each tensor.
struct LayerMap {
    enum class Scaling : std::uint8_t { EachRow, Shared };

    struct Cell : LayerReading {
        /// A position in the grid's items.
        std::uint32_t item = 0;
        /// On the scale of colours, from 0 to 1.
        double position = 0;
    };
    struct Range {
        double low = HUGE_VAL;
        double high = -HUGE_VAL;
        bool isEmpty() const { return low > high; }
        /// From 0 to 1. Values that are nearly equal keep to the middle, since a colour would blow up the
        /// gap.
        double positionOf(double value, Scaling kind) const;
    };
    struct Row {
        std::vector<Cell> cells;
        Range range;
        double median = 0;
    };

    LayerGridPtr grid;
    std::string figure;
    Scaling scaling = Scaling::EachRow;
    /// For each panel.
    std::vector<std::vector<Row>> rows;
    /// The shared scale, which is logarithmic and so spans the values above zero.
    Range range;
    std::function<LayerReading(std::uint32_t id)> read;
    /// A further line about an item, such as its type and shape. May be null.
    std::function<std::string(std::uint32_t id)> describe;

    /// The lines of a cell's tooltip.
    std::string textOf(std::size_t panel, std::size_t row, std::size_t column) const;
    /// What the map shows and leaves out, and on which scale.
    std::string caption() const;
};

using LayerMapPtr = std::shared_ptr<const LayerMap>;

LayerMapPtr layerMapOf(LayerGridPtr grid, std::string figure, LayerMap::Scaling scaling,
    std::function<LayerReading(std::uint32_t id)> read,
    std::function<std::string(std::uint32_t id)> describe = {});

/// A row for each tensor of the map.
Table layerMapTable(const LayerMapPtr& map);
/// In `digits` digits, without an exponent where that is no longer.
std::string shortNumber(double value, int digits);
/// What stands in a cell that has no value.
std::string_view symbolOf(LayerReading::State state);

} // namespace ckptview
