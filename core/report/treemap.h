#pragma once

#include "core/analysis/survey.h"
#include "core/report/table.h"

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace ckptview {

/// A model's parameters in two levels of rectangles. Tied weights count once.
struct Treemap {
    struct Tile {
        Tally tally;
        /// "30 × [576, 576]", or "12 tensors" where the shapes differ.
        std::string detail;
        std::vector<TensorId> tensors;
    };
    struct Group : Tile {
        std::size_t colour = 0;
        std::vector<Tile> tiles;
    };

    /// The largest first, as are their tiles.
    std::vector<Group> groups;
    std::uint64_t parameters = 0;

    /// The lines of a tooltip.
    std::string textOf(const Tile& tile) const;
};

using TreemapPtr = std::shared_ptr<const Treemap>;

/// By what the layers do, with repeated blocks added up.
TreemapPtr treemapByKind(const Survey& survey);
/// By the survey's groups. A group's colour is its position among them.
TreemapPtr treemapByGroup(const Survey& survey);
/// Whether the kinds say more than the modules do, as in a transformer, whose modules are one list of blocks.
bool kindsSayMore(const Treemap& byKind);

/// A row for each group.
Table kindTable(const TreemapPtr& byKind);
/// A row for each tile.
Table treemapTable(const Treemap& map);

struct Box {
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;
};

struct PlacedTile {
    const Treemap::Group* group;
    /// The group itself for its heading, or for the whole of a group that is too small for one.
    const Treemap::Tile* tile;
    Box box;
};

/// Nearly square tiles. A group's area is in proportion to its parameters, heading included.
std::vector<PlacedTile> layOutTreemap(const Treemap& map, Box room, double headingHeight);

} // namespace ckptview
