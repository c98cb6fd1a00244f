#include "core/report/svg_plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

namespace ckptview {

namespace {

/// The page's style has as many colours; past them, a dash tells series apart.
constexpr std::size_t kSvgColours = 7;

std::string svgStyleOf(const CurveSeries& series)
{
    return fmt::format(
        "s{}{}", series.style % kSvgColours, series.style / kSvgColours % 2 == 1 ? " dashed" : "");
}

double addSvgKey(SvgPlot& plot, const CurveChart& chart)
{
    constexpr std::size_t kMostInKey = 24;
    double x = plot.left;
    double y = plot.bottom + 38;
    for (const auto& series : std::span(chart.series).first(std::min(chart.series.size(), kMostInKey))) {
        const double room = widestSvgLabel({series.name}) + 34;
        if (x + room > plot.width) {
            x = plot.left;
            y += 16;
        }
        plot.line("curve " + svgStyleOf(series), x, y - 4, x + 16, y - 4);
        plot.text(x + 20, y, "start", shortSvgLabel(series.name));
        x += room;
    }
    if (chart.series.size() > kMostInKey) {
        plot.text(plot.left, y += 16, "start",
            fmt::format("and {} more; hover over a line for its name", chart.series.size() - kMostInKey));
    }
    return y + 8;
}

} // namespace

std::string toSvg(const CurveChart& chart)
{
    constexpr std::size_t kMostDots = 600;
    constexpr std::size_t kColumns = 250;
    const auto [low, high] = chart.extent();
    std::vector<std::vector<ChartPoint>> lines;
    std::vector<double> values;
    std::size_t dots = 0;
    for (const auto& series : chart.series) {
        std::ranges::transform(lines.emplace_back(thinned(series, low, high, kColumns)),
            std::back_inserter(values), &ChartPoint::y);
        dots += series.dots.size();
    }
    const Scale scale(values, chart.isLogarithmic);
    const Scale across({low, high}, false);
    SvgPlot plot{kSvgWideWidth / 2, 0, 26, kSvgWideWidth / 2 - 46, 200};
    plot.addValueAxis(scale);
    const auto xOf = [&](double x) { return std::lerp(plot.left, plot.right, across.positionOf(x)); };
    for (const double tick : across.ticks(4)) {
        plot.text(xOf(tick), plot.bottom + 18, "middle", cellText(wholeIfItIs(tick), Unit::Count));
    }
    plot.text(plot.right + 6, plot.bottom + 4, "start", chart.axis == "checkpoint" ? "no." : chart.axis);

    for (std::size_t i = 0; i < lines.size(); ++i) {
        const auto& series = chart.series[i];
        std::string path;
        for (bool isDrawing = false; const auto& [x, y] : lines[i]) {
            if (!std::isnan(y)) {
                path += fmt::format(
                    "{}{:.1f} {:.1f}", isDrawing ? 'L' : 'M', xOf(x), plot.yOf(scale.positionOf(y)));
            }
            isDrawing = !std::isnan(y);
        }
        plot.out += fmt::format(R"(<path class="curve {}" d="{}"><title>{}</title></path>)",
            svgStyleOf(series), path, htmlEscaped(series.name));
        for (const auto& [at, point] : series.dots) {
            if (dots <= kMostDots && std::isfinite(at.y)) {
                plot.out += fmt::format(
                    R"(<circle class="point {}" cx="{:.1f}" cy="{:.1f}" r="2.5"><title>{}, {} {}: {}</title></circle>)",
                    svgStyleOf(series), xOf(at.x), plot.yOf(scale.positionOf(at.y)), htmlEscaped(series.name),
                    chart.axis, at.x, cellText(at.y, Unit::Number));
            }
        }
    }
    for (const auto& mark : chart.marks) {
        plot.out += fmt::format(R"(<g class="event-{}"><title>{}</title>)", static_cast<int>(mark.mark),
            htmlEscaped(mark.detail));
        // The last is the most severe, and only one has room for its words.
        plot.mark(xOf(mark.x), &mark == &chart.marks.back() ? mark.label : "");
        plot.out += "</g>";
    }
    const double height = chart.series.size() > 1 ? addSvgKey(plot, chart) : plot.bottom + 26;
    return plot.finish(chart.title, height);
}

} // namespace ckptview
