#pragma once

#include "core/analysis/compare/diff.h"
#include "core/report/layer_map.h"

#include <vector>

namespace ckptview {

/// The pairs in the order in which people read A, and then B.
std::vector<NodeId> pairOrder(const DiffPlan& plan);
/// Of the pairs that hold a parameter; its ids are their rows. Empty for traces.
LayerGridPtr pairGrid(const DiffPlan& plan, const std::vector<NodeId>& order);
LayerMapPtr changeMap(const DiffPtr& diff, LayerGridPtr grid);

} // namespace ckptview
