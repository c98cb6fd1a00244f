#pragma once

#include "core/report/html_charts.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

constexpr double kSvgWideWidth = 1100;

/// Keeps the end of a long label, which is where names differ.
std::string shortSvgLabel(std::string_view label);
double widestSvgLabel(const std::vector<std::string>& labels);

/// A plot area, with the drawing that all charts share.
struct SvgPlot {
    double width;
    double left;
    double top;
    double right;
    double bottom;
    /// For a chart of equal columns, one for each label.
    std::size_t columns = 0;
    std::string out;

    double columnWidth() const
    {
        return (right - left) / static_cast<double>(std::max<std::size_t>(columns, 1));
    }
    double middleOf(std::size_t column) const
    {
        return left + (static_cast<double>(column) + 0.5) * columnWidth();
    }
    double yOf(double position) const { return std::lerp(bottom, top, position); }

    void text(
        double x, double y, std::string_view anchor, std::string_view words, std::string_view style = "axis");
    void line(std::string_view style, double x1, double y1, double x2, double y2);
    /// Sets `left` to clear the labels, and draws them with their grid.
    void addValueAxis(const Scale& scale);
    /// As many as fit.
    void labelColumns(const std::vector<std::string>& labels);
    void mark(double x, std::string_view words);
    std::string finish(std::string_view title, double height) const;
};

/// For a position on the heat scale, from 0 to 1.
std::string svgColour(double position);
/// The heat scale, below the plot.
void addSvgLegend(SvgPlot& plot, const Scale& scale, std::string_view aside);

} // namespace ckptview
