#pragma once

#include "core/analysis/errands.h"
#include "core/numerics/plane.h"
#include "core/report/probes.h"

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace ckptview {

/// How a host finds the same tensors: one by its id, or the sides of a comparison's row.
struct SidesRecipe {
    CheckpointRecipe checkpoint;
    std::optional<PlanRecipe> plan;
    std::size_t position = 0;
};

/// The host on which all of them lie; else null.
const Host* hostOf(const TensorSides& sides);
SidesRecipe recipeOf(const TensorSides& sides);

struct WindowRequest {
    SidesRecipe sides;
    Shape layoutShape;
    PlaneChoice choice;
    PlaneWindow window;
};

constexpr Errand<std::vector<Distribution>(SidesRecipe)> kDistributionsErrand{"distributions"};
constexpr Errand<ChannelNorms(SidesRecipe)> kChannelNormsErrand{"channelNorms"};
constexpr Errand<std::vector<Change>(SidesRecipe, std::size_t)> kLargestChangesErrand{"largestChanges"};
constexpr Errand<MagnitudeSample(CheckpointRecipe, std::vector<TensorId>)> kMagnitudesErrand{"magnitudes"};
constexpr Errand<std::vector<Datum>(WindowRequest)> kReadWindowErrand{"readWindow"};
/// To at most so many rows and columns.
constexpr Errand<ReducedPlane(WindowRequest, std::size_t, std::size_t)> kReduceWindowErrand{"reduceWindow"};

CKPTVIEW_WIRE(SidesRecipe, checkpoint, plan, position)
CKPTVIEW_WIRE(PlaneChoice, rowAxes, columnAxes, position)
CKPTVIEW_WIRE(PlaneWindow, row, column, rows, columns)
CKPTVIEW_WIRE(WindowRequest, sides, layoutShape, choice, window)
CKPTVIEW_WIRE(Histogram, low, high, counts)
CKPTVIEW_WIRE(Distribution, statistics, byValue, byExponent, quantiles)
CKPTVIEW_WIRE(ChannelNorms, byAxis)
CKPTVIEW_WIRE(Change, index, a, b, gap)
CKPTVIEW_WIRE(MagnitudeSample, counts, values)
CKPTVIEW_WIRE(ReducedPlane, window, rows, columns, cells, sources)

/// Charts make a bin for each key from the least to the greatest, and no double has an exponent beyond this.
inline bool areExponents(const std::map<int, std::uint64_t>& counts)
{
    return counts.empty() || (counts.begin()->first > -1100 && counts.rbegin()->first < 1100);
}

inline bool isSound(const Distribution& distribution, const WireReader& /*in*/)
{
    return distribution.quantiles.size() == (distribution.statistics.finite == 0 ? 0 : kQuantileLevels.size())
        && distribution.byValue.counts.size() <= 1000 && areExponents(distribution.byExponent);
}

inline bool isSound(const MagnitudeSample& sample, const WireReader& /*in*/)
{
    return areExponents(sample.counts);
}

} // namespace ckptview
