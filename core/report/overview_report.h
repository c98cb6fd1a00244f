#pragma once

#include "core/analysis/survey.h"
#include "core/numerics/scan.h"
#include "core/report/layer_map.h"
#include "core/report/report.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// The figures at the top of the Overview, in groups: the size, the architecture, the training.
std::vector<std::vector<Fact>> headlineFacts(const Survey& survey);

/// A quantized weight's scheme, and any other's dtype.
std::string_view typeTitleOf(const Array& array);

enum class LayerStatistic : std::uint8_t {
    LargestMagnitude,
    Deviation,
    Mean,
    Norm,
    Outlier,
    Zeros,
    Elements
};

constexpr std::size_t kLayerStatisticCount = 7;

std::string_view titleOf(LayerStatistic statistic);
/// Of the model's parameters.
LayerGridPtr parameterGrid(const Survey& survey);
/// `scan` may be null or under way.
LayerMapPtr statisticMap(const SurveyPtr& survey, const ScanResultsPtr& scan, LayerGridPtr grid,
    LayerStatistic statistic, LayerMap::Scaling scaling);

/// For an adapter by itself, the layers that it adapts, by the RMS of their update or else its norm. Reads
/// the factors. Null for anything else.
LayerMapPtr updateMap(const SurveyPtr& survey, bool isByNorm, LayerMap::Scaling scaling);

/// How the magnitudes of the parameters are spread, in thirds of a power of ten.
struct Magnitudes {
    static constexpr int kBinsInDecade = 3;

    /// The first bin starts at 10^(firstBin / 3), and holds all that is smaller too, but for zeros.
    int firstBin = 0;
    std::vector<std::uint64_t> counts;
    /// Whether the counts are of a sample, and whether float16 could hold the largest of all.
    std::string caption;

    double edge(std::size_t bin) const;
};

/// Reads about a million values, evenly spread. `scan` must be complete.
Magnitudes magnitudesOf(const Survey& survey, const ScanResults& scan);
Table magnitudeTable(const Magnitudes& magnitudes);

} // namespace ckptview
