#pragma once

#include "core/report/curve_chart.h"
#include "core/report/table.h"

namespace ckptview {

/// One value for each label; NaN leaves a gap.
struct LineChart {
    std::string title;
    std::vector<std::string> labels;
    std::vector<double> values;
    bool isLogarithmic = false;
    /// The first bad checkpoint or divergent layer, with the words that go beside its mark.
    std::optional<std::size_t> marked;
    std::string markText;
};

struct HeatChart {
    std::string title;
    std::vector<std::string> rowLabels;
    std::vector<std::string> columnLabels;
    /// Row by row; NaN where there is no value.
    std::vector<double> cells;
    bool isLogarithmic = false;
    /// A column.
    std::optional<std::size_t> marked;
    std::string markText;
    /// For each row, the module that it is or is a tensor of; empty where rows do not open.
    std::vector<std::string> rowModules;
};

struct Fact {
    std::string label;
    std::string value;
    std::string detail;
};

struct LayerMap;
struct Magnitudes;
struct Treemap;

/// A whole result for people. The text and HTML writers show it, and a folder of CSV files holds its tables.
struct Report {
    std::string title;
    std::vector<Fact> facts;
    /// The verdict first, then notes and warnings.
    std::vector<std::string> paragraphs;
    std::vector<Table> tables;
    std::vector<HeatChart> heatCharts;
    std::vector<LineChart> lineCharts;
    std::vector<CurveChart> curveCharts;
    std::shared_ptr<const LayerMap> layerMap;
    std::shared_ptr<const Treemap> treemap;
    std::shared_ptr<const Magnitudes> magnitudes;
    std::shared_ptr<const LayerMap> adamMap;
};

/// The numbers behind a chart.
Table tableOf(const LineChart& chart);
Table tableOf(const HeatChart& chart);

/// Maps a chart's values to positions from 0 to 1, and chooses its ticks.
class Scale {
public:
    /// Spans the finite `values`. A logarithmic scale spans the positive ones, and puts the rest at 0.
    Scale(const std::vector<double>& values, bool isLogarithmic);

    double positionOf(double value) const;
    double valueAt(double position) const;
    /// Round values inside the range, about `count` of them.
    std::vector<double> ticks(int count) const;
    /// With the digits that tell it from its neighbours.
    std::string labelOf(double tick) const;

private:
    double m_low = 0;
    double m_high = 1;
    bool m_isLogarithmic;
};

} // namespace ckptview
