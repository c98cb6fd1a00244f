#pragma once

#include "core/logs/log.h"
#include "core/report/table.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace ckptview {

struct ChartPoint {
    double x = 0;
    double y = 0;
};

/// One line of a chart. It shares its points with the log that they come from.
struct CurveSeries {
    std::string name;
    /// Chooses its colour and its marker.
    std::size_t style = 0;
    /// The position of its run among those shown.
    std::size_t run = 0;
    std::shared_ptr<const Curve> curve;
    /// A curve by epoch is moved and stretched onto an axis of steps.
    double xOffset = 0;
    double xScale = 1;

    struct Dot {
        ChartPoint at;
        /// A position among the run's checkpoints.
        std::size_t point = 0;
    };
    std::vector<Dot> dots;

    double xAt(std::size_t index) const { return xOffset + xScale * curve->steps[index]; }
    /// The point nearest to `x`; nothing beyond the curve's ends.
    std::optional<std::size_t> indexNear(double x) const;
};

struct ChartMark {
    double x = 0;
    Mark mark = Mark::Warning;
    std::string label;
    std::string detail;
};

/// Several series on a numeric axis, for the window and the HTML report alike.
struct CurveChart {
    std::string title;
    /// What the axis counts, such as "step".
    std::string axis;
    std::vector<CurveSeries> series;
    std::vector<ChartMark> marks;
    bool isLogarithmic = false;

    std::pair<double, double> extent() const;
};

/// The line between `low` and `high`, with at most a least and a greatest value for each of `columns`,
/// so that a spike survives. A y of NaN breaks it. `smoothing` is the weight of the past in a moving
/// average, from 0 to below 1.
std::vector<ChartPoint> thinned(
    const CurveSeries& series, double low, double high, std::size_t columns, double smoothing = 0);

/// A row for each position of each series' run, and a column for each chart.
Table tableOf(const std::vector<CurveChart>& charts, std::string name, std::string title);

} // namespace ckptview
