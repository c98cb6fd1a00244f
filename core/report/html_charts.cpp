#include "core/report/html_charts.h"

#include "core/io/text.h"

#include <fmt/format.h>

#include <cmath>

namespace ckptview {
namespace {

constexpr double kSvgWideWidth = 1100;
constexpr double kSvgCharacterWidth = 7;
constexpr std::size_t kSvgLongestLabel = 32;

/// Keeps the end of a long label, which is where names differ.
std::string shortSvgLabel(std::string_view label)
{
    if (label.size() <= kSvgLongestLabel) {
        return std::string(label);
    }
    label.remove_prefix(label.size() - kSvgLongestLabel + 1);
    while (!label.empty() && (label.front() & 0xc0) == 0x80) {
        label.remove_prefix(1);
    }
    return "…" + std::string(label);
}

double widestSvgLabel(const std::vector<std::string>& labels)
{
    std::size_t longest = 1;
    for (const auto& label : labels) {
        longest = std::max(longest, std::min(label.size(), kSvgLongestLabel));
    }
    return static_cast<double>(longest) * kSvgCharacterWidth;
}

std::string svgValueText(double value)
{
    return std::isnan(value) ? "no value" : cellText(value, Unit::Number);
}

std::string svgColour(double position)
{
    const auto [red, green, blue] = sequentialColour(position);
    return fmt::format("#{:02x}{:02x}{:02x}", red, green, blue);
}

/// A plot area of equal columns, one for each label, with the drawing that both charts share.
struct SvgPlot {
    double width;
    double left;
    double top;
    double right;
    double bottom;
    std::size_t columns;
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
        double x, double y, std::string_view anchor, std::string_view words, std::string_view style = "axis")
    {
        out += fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", style, x,
            y, anchor, htmlEscaped(words));
    }

    void line(std::string_view style, double x1, double y1, double x2, double y2)
    {
        out += fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", style, x1, y1, x2, y2);
    }

    /// As many as fit.
    void labelColumns(const std::vector<std::string>& labels)
    {
        const double room = widestSvgLabel(labels) + 12;
        for (double taken = -room; const auto& label : labels) {
            const double x = std::clamp(
                middleOf(static_cast<std::size_t>(&label - labels.data())), room / 2, width - room / 2 + 6);
            if (x - taken >= room) {
                text(x, bottom + 18, "middle", shortSvgLabel(label));
                taken = x;
            }
        }
    }

    void mark(double x, std::string_view words)
    {
        const bool isOnRight = x > (left + right) / 2;
        line("mark", x, top - 18, x, bottom);
        text(x + (isOnRight ? -6 : 6), top - 8, isOnRight ? "end" : "start", words, "marked");
    }

    std::string finish(std::string_view title, double height) const
    {
        return fmt::format(R"(<svg role="img" aria-label="{}" viewBox="0 0 {:.0f} {:.0f}">{}</svg>)",
            htmlEscaped(title), width, height, out);
    }
};

void addSvgLegend(SvgPlot& plot, const Scale& scale)
{
    constexpr int kSteps = 60;
    constexpr double kStepWidth = 6;
    const double y = plot.bottom + 34;
    for (int step = 0; step < kSteps; ++step) {
        plot.out += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{}" height="10" fill="{}"/>)",
            plot.left + step * kStepWidth, y, kStepWidth, svgColour((step + 0.5) / kSteps));
    }
    for (const double tick : scale.ticks(4)) {
        plot.text(
            plot.left + scale.positionOf(tick) * kSteps * kStepWidth, y + 24, "middle", scale.labelOf(tick));
    }
    plot.text(plot.left + kSteps * kStepWidth + 24, y + 10, "start", "grey: no value");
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
    const auto ticks = scale.ticks(4);
    std::vector<std::string> tickLabels;
    tickLabels.reserve(ticks.size());
    for (const double tick : ticks) {
        tickLabels.push_back(scale.labelOf(tick));
    }
    SvgPlot plot{
        width, std::max(widestSvgLabel(tickLabels), 42.0) + 12, 26, width - 10, 200, chart.values.size()};
    for (std::size_t i = 0; i < ticks.size(); ++i) {
        const double y = plot.yOf(scale.positionOf(ticks[i]));
        plot.line("grid", plot.left, y, plot.right, y);
        plot.text(plot.left - 8, y + 4, "end", tickLabels[i]);
    }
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
            plot.out +=
                fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.2f}" height="{:.2f}" fill="{}">)",
                    plot.middleOf(column) - plot.columnWidth() / 2, y, plot.columnWidth() + 0.1,
                    rowHeight + 0.1, std::isnan(value) ? "#8884" : svgColour(scale.positionOf(value)));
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
        addSvgLegend(plot, scale);
    }
    if (chart.marked) {
        plot.mark(plot.middleOf(*chart.marked) - plot.columnWidth() / 2, chart.markText);
    }
    return plot.finish(chart.title, plot.bottom + 66);
}

} // namespace ckptview
