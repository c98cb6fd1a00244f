#pragma once

#include "core/analysis/runs/run_distance.h"
#include "core/report/report.h"

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace ckptview {

enum class RunMeasure : std::uint8_t { RelativeChange, Norm, NonFinite };

/// The modules of a heat map that are shown tensor by tensor.
struct OpenModules {
    std::set<std::string> names;
    bool isAll = false;
};

/// The checkpoints that are its columns: all but the copies.
std::vector<std::size_t> heatColumnsOf(const Run& run);
HeatChart runHeatChart(const Run& run, RunMeasure measure, const OpenModules& open = {});
/// Its last row is the whole model.
HeatChart distanceHeatChart(const RunDistance& distance, const OpenModules& open = {});

} // namespace ckptview
