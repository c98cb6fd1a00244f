#include "core/report/html_charts.h"

#include "core/io/text.h"
#include "core/report/svg_plot.h"

#include <fmt/format.h>

#include <cmath>

namespace ckptview {
namespace {

std::string svgValueText(double value)
{
    return std::isnan(value) ? "no value" : cellText(value, Unit::Number);
}

} // namespace

std::string htmlEscaped(std::string_view text)
{
    std::string out;
    for (const char c : printable(text)) {
        switch (c) {
        case '&': out += "&amp;"; break;
        case '<': out += "&lt;"; break;
        case '>': out += "&gt;"; break;
        case '"': out += "&quot;"; break;
        default: out += c;
        }
    }
    return out;
}

std::string toSvg(const LineChart& chart, bool isWide)
{
    const double width = isWide ? kSvgWideWidth : kSvgWideWidth / 2;
    const Scale scale(chart.values, chart.isLogarithmic);
    SvgPlot plot{width, 0, 26, width - 10, 200, chart.values.size()};
    plot.addValueAxis(scale);
    plot.labelColumns(chart.labels);

    std::string path;
    std::string points;
    bool isDrawing = false;
    for (std::size_t i = 0; i < chart.values.size(); ++i) {
        const double value = chart.values[i];
        if (std::isnan(value)) {
            isDrawing = false;
            continue;
        }
        const double x = plot.middleOf(i);
        const double y = plot.yOf(scale.positionOf(value));
        path += fmt::format("{}{:.1f} {:.1f}", isDrawing ? 'L' : 'M', x, y);
        isDrawing = true;
        // A hollow point sits on the edge for a value that the scale cannot show.
        const bool isOffScale = std::isinf(value) || (chart.isLogarithmic && value <= 0);
        points += fmt::format(
            R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{:.1f}"><title>{}: {}</title></circle>)",
            isOffScale ? "hollow" : "point", x, y, std::clamp(plot.columnWidth() / 3, 1.0, 3.5),
            htmlEscaped(chart.labels[i]), svgValueText(value));
    }
    plot.out += fmt::format(R"(<path class="curve" d="{}"/>{})", path, points);
    if (chart.marked) {
        plot.mark(plot.middleOf(*chart.marked), chart.markText);
    }
    return plot.finish(chart.title, plot.bottom + 26);
}

std::string toSvg(const HeatChart& chart)
{
    constexpr double kTop = 26;
    constexpr double kLabelHeight = 14;
    // Past this, a tooltip for each cell would make up most of the page.
    constexpr std::size_t kMostTooltips = 10'000;
    const auto rows = static_cast<double>(chart.rowLabels.size());
    const double rowHeight = std::clamp(900 / std::max(rows, 1.0), 2.0, 22.0);
    const Scale scale(chart.cells, chart.isLogarithmic);
    SvgPlot plot{kSvgWideWidth, widestSvgLabel(chart.rowLabels) + 16, kTop, kSvgWideWidth - 10,
        kTop + rows * rowHeight, chart.columnLabels.size()};
    const auto labelStep = static_cast<std::size_t>(std::ceil(kLabelHeight / rowHeight));
    for (std::size_t row = 0; row < chart.rowLabels.size(); ++row) {
        const double y = kTop + static_cast<double>(row) * rowHeight;
        if (row % labelStep == 0) {
            plot.text(plot.left - 8, y + rowHeight / 2 + 4, "end", shortSvgLabel(chart.rowLabels[row]));
        }
        for (std::size_t column = 0; column < plot.columns; ++column) {
            const double value = chart.cells[row * plot.columns + column];
            plot.out += fmt::format(
                R"(<rect x="{:.1f}" y="{:.1f}" width="{:.2f}" height="{:.2f}" style="fill:{}">)",
                plot.middleOf(column) - plot.columnWidth() / 2, y, plot.columnWidth() + 0.1, rowHeight + 0.1,
                std::isnan(value) ? "#8887"
                    : value == 0  ? "#8882"
                                  : svgColour(scale.positionOf(value)));
            if (chart.cells.size() <= kMostTooltips) {
                plot.out += fmt::format("<title>{}, {}: {}</title>", htmlEscaped(chart.rowLabels[row]),
                    htmlEscaped(chart.columnLabels[column]), svgValueText(value));
            }
            plot.out += "</rect>";
        }
    }
    plot.labelColumns(chart.columnLabels);
    if (std::ranges::any_of(chart.cells,
            [&](double value) { return std::isfinite(value) && (value > 0 || !chart.isLogarithmic); })) {
        addSvgLegend(plot, scale, "pale grey: zero; dark grey: no value");
    }
    if (chart.marked) {
        plot.mark(plot.middleOf(*chart.marked) - plot.columnWidth() / 2, chart.markText);
    }
    return plot.finish(chart.title, plot.bottom + 66);
}

} // namespace ckptview
