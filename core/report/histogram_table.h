#pragma once

#include "core/numerics/distribution.h"
#include "core/report/probes.h"
#include "core/report/table.h"

namespace ckptview {

/// One tensor's values, or a pair's over the same bins.
struct Spread {
    std::vector<Distribution> sides;
    /// The dtype whose digits each side's values are shown with.
    std::vector<DType> dtypes;
};

Spread spreadOf(const TensorSides& sides);
/// By value, or by binary exponent with a bin for each from the least to the greatest.
std::vector<Histogram> histogramsOf(const Spread& spread, bool byExponent);

Table histogramTable(const std::vector<Histogram>& histograms, bool byExponent);
/// The statistics and the quantiles.
Table spreadTable(const Spread& spread);
Table changeTable(const std::vector<Change>& changes);

} // namespace ckptview
