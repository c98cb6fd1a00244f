#pragma once

#include "core/model/checkpoint.h"
#include "core/report/table.h"

namespace ckptview {

/// An ONNX model's "operators", "graph_io" and "nodes", in that order; none for other formats.
/// The nodes of sub-graphs and functions are counted and listed too.
std::vector<Table> graphTables(const CheckpointPtr& checkpoint);

} // namespace ckptview
