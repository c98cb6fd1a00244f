#include "core/report/html_report.h"

#include "core/io/cancel.h"
#include "core/io/text.h"
#include "core/report/html_charts.h"
#include "core/report/overview_report.h"
#include "core/report/treemap.h"

#include <fmt/format.h>

#include <span>

namespace ckptview {
namespace {

// The policy is a second guard behind the escaping: nothing on the page may run or fetch.
constexpr std::string_view kHtmlHead = R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1d2228; --soft: #59636e; --rule: #d9dee4;
  --panel: #f4f6f8; --accent: #2166ac; --bar: #bcd6f0; --warning: #9a6700; --error: #c4262e;
  --s0: #3558d6; --s1: #d9620f; --s2: #0b8f6c; --s3: #a8449a; --s4: #3fa5db; --s5: #94901f; --s6: #6b7482;
  --h0: #f0f5fb; --h1: #bbd9ee; --h2: #6ba9de; --h3: #3563c4; --h4: #1b2670; }
@media (prefers-color-scheme: dark) { :root { --page: #171b20; --ink: #e4e8ec; --soft: #9ba6b2;
  --rule: #363e48; --panel: #21272e; --accent: #6cb0f0; --bar: #29507a; --warning: #e3b341; --error: #ff8078;
  --s0: #7f9cff; --s1: #f59a52; --s2: #35c29b; --s3: #d981cc; --s4: #74c8f2; --s5: #c4c04e; --s6: #9aa3b2;
  --h0: #1f2748; --h1: #283c80; --h2: #3164b6; --h3: #4ba3d0; --h4: #c4eedd; } }
body { max-width: 1160px; margin: 0 auto; padding: 20px 28px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { font-size: 22px; }
h2 { display: inline; font-size: 16px; }
section, figure { margin: 24px 0 0; min-width: 0; }
summary { cursor: pointer; }
summary small, figure summary, dt, dd small, footer, .aside { color: var(--soft); font-size: 13px; }
footer { margin-top: 32px; }
dl { display: flex; flex-wrap: wrap; gap: 8px; }
dl div { padding: 8px 14px; min-width: 0; border-radius: 6px; background: var(--panel); }
dd { margin: 0; font-size: 16px; font-weight: 600; }
dd small { display: block; font-weight: 400; }
p { white-space: pre-wrap; }
.verdict { padding: 10px 14px; border-left: 4px solid var(--accent); background: var(--panel); }
.rows { margin-top: 6px; overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 10px; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: top;
  white-space: nowrap; }
th { color: var(--soft); font-weight: 600; }
.long { min-width: 24em; white-space: normal; overflow-wrap: anywhere; }
.n { text-align: right; }
.bar { min-width: 7em; background: linear-gradient(var(--bar), var(--bar)) 0 50% / var(--fill) 70% no-repeat; }
.warning td:first-child::before { content: "\25B2\A0"; color: var(--warning); }
.error td:first-child::before { content: "\2716\A0"; color: var(--error); }
.curves { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)); gap: 0 24px; }
.narrow figure { max-width: 640px; }
svg { display: block; width: 100%; font-size: 12px; }
rect { shape-rendering: crispEdges; }
.axis { fill: var(--soft); }
.grid { stroke: var(--rule); }
.ink { fill: var(--ink); pointer-events: none; }
.on-fill { fill: var(--page); font-weight: 600; pointer-events: none; }
.curve { fill: none; stroke: var(--accent); stroke-width: 2; }
.point { fill: var(--accent); }
.s0 { --accent: var(--s0); } .s1 { --accent: var(--s1); } .s2 { --accent: var(--s2); }
.s3 { --accent: var(--s3); } .s4 { --accent: var(--s4); } .s5 { --accent: var(--s5); }
.s6 { --accent: var(--s6); } .dashed { stroke-dasharray: 6 3; }
.event-1 { --error: var(--soft); } .event-2 { --error: var(--warning); }
.hollow { fill: var(--page); stroke: var(--accent); }
.mark { stroke: var(--error); stroke-width: 2; stroke-dasharray: 5 3; }
.marked { fill: var(--error); font-weight: 600; }
</style>
)html";

/// A browser takes seconds to lay out more, and a review has no use for them.
constexpr std::size_t kMostHtmlRows = 5000;
constexpr std::size_t kMostOpenHtmlRows = 60;

void appendHtmlCell(std::string& out, const Column& column, std::size_t row, double fullBar)
{
    constexpr std::size_t kLongestUnwrappedBytes = 48;
    constexpr std::size_t kLongestBytes = 2000;
    auto text = column.badgedTextAt(row);
    if (text.size() > kLongestBytes) {
        text.replace(kLongestBytes, std::string::npos, "…");
    }
    const bool hasBar = column.unit == Unit::Share || column.unit == Unit::Change;
    if (const auto value = hasBar ? column.cell(row).number() : std::nullopt) {
        out +=
            fmt::format(R"(<td class="n bar" style="--fill:{:.1f}%">)", 100 * barFraction(*value, fullBar));
    } else {
        out += text.size() > kLongestUnwrappedBytes ? R"(<td class="long">)"
            : column.unit == Unit::Text             ? "<td>"
                                                    : R"(<td class="n">)";
    }
    out += htmlEscaped(text) + "</td>";
}

void appendHtmlRows(std::string& out, const Table& table)
{
    const auto rows = std::min(table.rows, kMostHtmlRows);
    std::vector<std::pair<const Column*, double>> columns;
    out += R"(<div class="rows"><table><thead><tr>)";
    for (const auto& column : table.columns) {
        bool hasText = false;
        for (std::size_t row = 0; column.shown == Shown::Everywhere && row < rows && !hasText; ++row) {
            hasText = !column.textAt(row).empty();
        }
        if (hasText) {
            columns.emplace_back(&column, fullBarOf(table, column));
            out += fmt::format(
                "<th{}>{}</th>", column.unit == Unit::Text ? "" : R"( class="n")", htmlEscaped(column.title));
        }
    }
    out += "</tr></thead><tbody>\n";
    for (std::size_t row = 0; row < rows; ++row) {
        throwIfCancelled();
        const auto mark = table.mark ? table.mark(row) : Mark::None;
        out += mark == Mark::Error  ? R"(<tr class="error">)"
            : mark == Mark::Warning ? R"(<tr class="warning">)"
                                    : "<tr>";
        for (const auto& [column, fullBar] : columns) {
            appendHtmlCell(out, *column, row, fullBar);
        }
        out += "</tr>\n";
    }
    out += "</tbody></table></div>";
    if (rows < table.rows) {
        out +=
            fmt::format(R"(<p class="aside">These are the first {} of {}; CSV and JSON have them all.</p>)",
                withCommas(rows), counted(table.rows, "row"));
    }
}

void appendHtmlTable(std::string& out, const Table& table, bool isFirst)
{
    const auto title = htmlEscaped(table.title);
    if (table.rows > 0) {
        out += fmt::format("<section><details{}><summary><h2>{}</h2> <small>{}</small></summary>",
            isFirst || table.rows <= kMostOpenHtmlRows ? " open" : "", title, counted(table.rows, "row"));
        appendHtmlRows(out, table);
        out += "</details></section>\n";
    } else if (!table.emptyText.empty()) {
        out += fmt::format(
            "<section><h2>{}</h2><p class=\"aside\">{}</p></section>\n", title, htmlEscaped(table.emptyText));
    }
}

void appendHtmlFigure(std::string& out, const std::string& svg, std::string_view aside, const Table& numbers)
{
    out += fmt::format(R"(<figure><figcaption><h2>{}</h2> <span class="aside">{}</span></figcaption>{})"
                       "<details><summary>As a table</summary>",
        htmlEscaped(numbers.title), htmlEscaped(aside), svg);
    appendHtmlRows(out, numbers);
    out += "</details></figure>\n";
}

/// A long curve's numbers are left to CSV.
void appendHtmlCurves(std::string& out, const std::vector<CurveChart>& charts)
{
    constexpr std::size_t kMostCharts = 40;
    out += R"(<div class="curves narrow">)";
    for (const auto& chart : std::span(charts).first(std::min(charts.size(), kMostCharts))) {
        throwIfCancelled();
        out += fmt::format("<figure><figcaption><h2>{}</h2>{}</figcaption>{}</figure>\n",
            htmlEscaped(chart.title),
            chart.isLogarithmic ? R"( <span class="aside">logarithmic scale</span>)" : "", toSvg(chart));
    }
    out += "</div>\n";
    if (charts.size() > kMostCharts) {
        out += fmt::format(R"(<p class="aside">These are the first {} of {}; CSV has them all.</p>)",
            kMostCharts, counted(charts.size(), "metric"));
    }
}

} // namespace

std::string toHtml(const Report& report)
{
    std::string out(kHtmlHead);
    out += fmt::format("<title>{0}</title>\n</head>\n<body>\n<h1>{0}</h1>\n<dl>", htmlEscaped(report.title));
    for (const auto& [label, value, detail] : report.facts) {
        out += fmt::format("<div><dt>{}</dt><dd>{}<small>{}</small></dd></div>", htmlEscaped(label),
            htmlEscaped(value), htmlEscaped(detail));
    }
    out += "</dl>\n";
    for (const auto& paragraph : report.paragraphs) {
        out += &paragraph == report.paragraphs.data() ? R"(<p class="verdict">)" : "<p>";
        for (const auto line : split(paragraph, '\n')) {
            out += (line.data() == paragraph.data() ? "" : "\n") + htmlEscaped(line);
        }
        out += "</p>\n";
    }

    if (const auto& map = report.layerMap; map && !map->rows.empty()) {
        appendHtmlFigure(out, toSvg(*map), map->figure + ": " + map->caption(), layerMapTable(map));
    }
    if (report.treemap) {
        appendHtmlFigure(out, toSvg(*report.treemap), "", treemapTable(*report.treemap));
    }
    if (const auto& magnitudes = report.magnitudes; magnitudes && !magnitudes->counts.empty()) {
        appendHtmlFigure(out, toSvg(*magnitudes), magnitudes->caption, magnitudeTable(*magnitudes));
    }
    appendHtmlCurves(out, report.curveCharts);
    if (const auto& map = report.adamMap) {
        auto numbers = layerMapTable(map);
        numbers.title = "Adam's update";
        appendHtmlFigure(out, toSvg(*map), map->figure + ": " + map->caption(), numbers);
    }
    for (const auto& chart : report.heatCharts) {
        if (!chart.cells.empty()) {
            appendHtmlFigure(
                out, toSvg(chart), chart.isLogarithmic ? "logarithmic scale" : "", tableOf(chart));
        }
    }
    out += R"(<div class="curves">)";
    for (const auto& chart : report.lineCharts) {
        if (!chart.values.empty()) {
            appendHtmlFigure(out, toSvg(chart, report.lineCharts.size() == 1),
                chart.isLogarithmic ? "logarithmic scale" : "", tableOf(chart));
        }
    }
    out += "</div>\n";
    for (const auto& table : report.tables) {
        appendHtmlTable(out, table, &table == report.tables.data());
    }
    return out + "<footer>Written by ckptview " CKPTVIEW_VERSION "</footer>\n</body>\n</html>\n";
}

} // namespace ckptview
