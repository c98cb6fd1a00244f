#include "core/report/svg_plot.h"

#include <fmt/format.h>

namespace ckptview {

namespace {

constexpr double kSvgCharacterWidth = 7;
constexpr std::size_t kSvgLongestLabel = 32;

} // namespace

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

void SvgPlot::text(
    double x, double y, std::string_view anchor, std::string_view words, std::string_view style)
{
    out += fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", style, x, y,
        anchor, htmlEscaped(words));
}

void SvgPlot::line(std::string_view style, double x1, double y1, double x2, double y2)
{
    out += fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", style, x1, y1, x2, y2);
}

void SvgPlot::addValueAxis(const Scale& scale)
{
    const auto ticks = scale.ticks(4);
    std::vector<std::string> labels;
    labels.reserve(ticks.size());
    for (const double tick : ticks) {
        labels.push_back(scale.labelOf(tick));
    }
    left = std::max(widestSvgLabel(labels), 42.0) + 12;
    for (std::size_t i = 0; i < ticks.size(); ++i) {
        const double y = yOf(scale.positionOf(ticks[i]));
        line("grid", left, y, right, y);
        text(left - 8, y + 4, "end", labels[i]);
    }
}

void SvgPlot::labelColumns(const std::vector<std::string>& labels)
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

void SvgPlot::mark(double x, std::string_view words)
{
    const bool isOnRight = x > (left + right) / 2;
    line("mark", x, top - 18, x, bottom);
    text(x + (isOnRight ? -6 : 6), top - 8, isOnRight ? "end" : "start", words, "marked");
}

std::string SvgPlot::finish(std::string_view title, double height) const
{
    return fmt::format(R"(<svg role="img" aria-label="{}" viewBox="0 0 {:.0f} {:.0f}">{}</svg>)",
        htmlEscaped(title), width, height, out);
}

/// The page's style has the five stops of the scale, for light and for dark.
std::string svgColour(double position)
{
    const double stop = std::min(std::floor(4 * position), 3.0);
    return fmt::format(
        "color-mix(in srgb,var(--h{}),var(--h{}) {:.0f}%)", stop, stop + 1, 100 * (4 * position - stop));
}

void addSvgLegend(SvgPlot& plot, const Scale& scale, std::string_view aside)
{
    constexpr int kSteps = 60;
    constexpr double kStepWidth = 6;
    const double y = plot.bottom + 34;
    for (int step = 0; step < kSteps; ++step) {
        plot.out += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{}" height="10" style="fill:{}"/>)",
            plot.left + step * kStepWidth, y, kStepWidth, svgColour((step + 0.5) / kSteps));
    }
    for (const double tick : scale.ticks(4)) {
        plot.text(
            plot.left + scale.positionOf(tick) * kSteps * kStepWidth, y + 24, "middle", scale.labelOf(tick));
    }
    plot.text(plot.left + kSteps * kStepWidth + 24, y + 10, "start", aside);
}

} // namespace ckptview
