#pragma once

#include "core/numerics/statistics.h"

#include <array>
#include <map>

namespace ckptview {

struct Histogram {
    /// The bins are equally wide between these; the last one includes `high`.
    double low = 0;
    double high = 0;
    std::vector<std::uint64_t> counts;

    double edge(std::size_t index) const;
};

inline constexpr std::array<double, 7> kQuantileLevels{0.001, 0.01, 0.25, 0.5, 0.75, 0.99, 0.999};

/// Exact, over every finite value of a tensor.
struct Distribution {
    Statistics statistics;
    Histogram byValue;
    /// Counts of the values that are not zero, by floor(log2 |value|).
    std::map<int, std::uint64_t> byExponent;
    /// At kQuantileLevels: the value of rank floor(level * (count - 1)). Empty without finite values.
    std::vector<double> quantiles;
};

Statistics statisticsOf(const Array& array);
/// With the array's own statistics, bins from its least to its greatest value.
Histogram binsFor(const Statistics& statistics, bool wholeNumbers);
/// Counts the finite values into `bins`.
Histogram histogramOf(const Array& array, Histogram bins);
Distribution distributionOf(const Array& array);

struct Change {
    Shape index;
    Datum a;
    Datum b;
    /// b - a
    double gap = 0;
};

/// The `most` largest changes between arrays of one shape; a value that became NaN counts as largest.
std::vector<Change> largestChanges(const Array& a, const Array& b, std::size_t most);

} // namespace ckptview
