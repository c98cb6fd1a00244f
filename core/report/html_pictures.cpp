#include "core/io/text.h"
#include "core/report/layer_map.h"
#include "core/report/overview_report.h"
#include "core/report/svg_plot.h"
#include "core/report/treemap.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace ckptview {

namespace {

constexpr double kPictureLetterWidth = 7;

void addSvgBox(SvgPlot& plot, Box box, std::string_view style, std::string_view tooltip)
{
    std::string title;
    for (const auto line : split(tooltip, '\n')) {
        title += (title.empty() ? "" : "\n") + htmlEscaped(line);
    }
    plot.out += fmt::format(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="2" style="{}"><title>{}</title></rect>)",
        box.x, box.y, std::max(box.width, 1.0), box.height > 0 ? std::max(box.height, 1.0) : 0.0, style,
        title);
}

void addSvgMapRow(
    SvgPlot& plot, const LayerMap& map, std::size_t panel, std::size_t index, double y, double height)
{
    using State = LayerReading::State;
    const auto& row = map.rows[panel][index];
    const double width = plot.columnWidth();
    const double gap = width > 8 ? 2 : 0;
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
        const auto& cell = row.cells[column];
        if (cell.state == State::Empty) {
            continue;
        }
        addSvgBox(plot, {plot.middleOf(column) - width / 2, y, width - gap, height - 2},
            "fill:"
                + (cell.state == State::Value            ? svgColour(cell.position)
                        : cell.state == State::NonFinite ? "var(--error)"
                                                         : "#8883"),
            map.textOf(panel, index, column));
        const auto text = cell.state == State::Value ? shortNumber(cell.value, width > 60 ? 3 : 2)
                                                     : std::string(symbolOf(cell.state));
        if (!text.empty()
            && static_cast<double>(cell.state == State::Value ? text.size() : 1) * kPictureLetterWidth
                < width - gap
            && (cell.state != State::Value || width > 60 || cell.value == row.range.high)) {
            plot.text(plot.middleOf(column) - gap / 2, y + height / 2 + 3, "middle", text,
                cell.state == State::NonFinite || (cell.state == State::Value && cell.position > 0.6)
                    ? "on-fill"
                    : "ink");
        }
    }
    if (map.scaling == LayerMap::Scaling::EachRow && !row.range.isEmpty()) {
        plot.text(plot.right + 10, y + height / 2 + 3, "start",
            shortNumber(row.range.low, 3) + " to " + shortNumber(row.range.high, 3));
    }
}

} // namespace

std::string toSvg(const LayerMap& map)
{
    constexpr double kRowHeight = 22;
    constexpr double kWidestCell = 150;
    SvgPlot plot{kSvgWideWidth};
    for (const auto& panel : map.grid->panels) {
        plot.left =
            std::max({plot.left, widestSvgLabel(panel.rows) + 12, widestSvgLabel({panel.title}) + 12});
    }
    double y = 0;
    for (std::size_t index = 0; const auto& panel : map.grid->panels) {
        plot.columns = panel.columns.size();
        plot.right = std::min(kSvgWideWidth - (map.scaling == LayerMap::Scaling::EachRow ? 140 : 10),
            plot.left + kWidestCell * static_cast<double>(plot.columns));
        plot.bottom = y;
        plot.text(0, y + 18, "start", shortSvgLabel(panel.title));
        plot.labelColumns(panel.columns);
        y += kRowHeight + 2;
        for (std::size_t row = 0; row < panel.rows.size(); ++row) {
            plot.text(0, y + 14, "start", shortSvgLabel(panel.rows[row]), "ink");
            addSvgMapRow(plot, map, index, row, y, kRowHeight);
            y += kRowHeight;
        }
        ++index;
    }
    if (map.scaling == LayerMap::Scaling::Shared && !map.range.isEmpty()) {
        const double margin = map.range.high < 1.105 * map.range.low
            ? std::exp(0.05) * std::sqrt(map.range.low / map.range.high)
            : 1;
        plot.bottom = y - 24;
        addSvgLegend(plot, Scale({map.range.low / margin, map.range.high * margin}, true),
            "= identical; ≠ on one side only, or reshaped; ! NaN or infinity; ? no figure");
        y += 40;
    }
    return plot.finish("Layer map", y + 4);
}

std::string toSvg(const Treemap& map)
{
    constexpr double kHeight = 340;
    constexpr double kHeading = 22;
    SvgPlot plot{kSvgWideWidth};
    for (const auto& [group, tile, box] : layOutTreemap(map, {0, 0, kSvgWideWidth, kHeight}, kHeading)) {
        addSvgBox(plot, {box.x, box.y, box.width - 2, box.height - 2},
            fmt::format("fill:var(--s{});fill-opacity:{}", group->colour % 7, tile == group ? 1 : 0.2),
            map.textOf(*tile));
        double y = box.y + 15;
        for (const auto& line : {tile->tally.name, humanCount(tile->tally.elements), tile->detail}) {
            if (y + 4 > box.y + box.height
                || static_cast<double>(line.size()) * kPictureLetterWidth > box.width - 10) {
                break;
            }
            plot.text(box.x + 6, y, "start", line, tile == group ? "on-fill" : "ink");
            y += 17;
        }
    }
    return plot.finish("Parameters by module", kHeight);
}

std::string toSvg(const Magnitudes& magnitudes)
{
    SvgPlot plot{kSvgWideWidth, 30, 6, kSvgWideWidth - 30, 130, magnitudes.counts.size()};
    const auto tallest = static_cast<double>(std::max<std::uint64_t>(std::ranges::max(magnitudes.counts), 1));
    for (std::size_t bin = 0; bin < magnitudes.counts.size(); ++bin) {
        const double x = plot.middleOf(bin) - plot.columnWidth() / 2;
        const double top = plot.yOf(static_cast<double>(magnitudes.counts[bin]) / tallest);
        addSvgBox(plot, {x + 1, top, plot.columnWidth() - 2, plot.bottom - top}, "fill:var(--s0)",
            counted(magnitudes.counts[bin], "value"));
        const int step = Magnitudes::kBinsInDecade * (1 + static_cast<int>(magnitudes.counts.size()) / 60);
        if ((magnitudes.firstBin + static_cast<int>(bin)) % step == 0) {
            plot.text(x, plot.bottom + 18, "middle", shortNumber(magnitudes.edge(bin), 2));
        }
    }
    return plot.finish("Values by magnitude", plot.bottom + 26);
}

} // namespace ckptview
