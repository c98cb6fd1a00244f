#include "core/report/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace ckptview {
namespace {

Datum chartCell(double value)
{
    return std::isnan(value) ? Datum(Blank::NotApplicable) : Datum(value);
}

} // namespace

Table tableOf(const LineChart& chart)
{
    std::vector<Datum::List> rows;
    for (std::size_t i = 0; i < chart.values.size(); ++i) {
        rows.push_back({chart.labels[i], chartCell(chart.values[i])});
    }
    return tableOf(
        "curve", chart.title, {{"at", "At"}, {"value", chart.title, Unit::Number}}, std::move(rows));
}

Table tableOf(const HeatChart& chart)
{
    std::vector<Heading> headings{{"module", "Module"}};
    for (const auto& label : chart.columnLabels) {
        headings.push_back({label, label, Unit::Number});
    }
    std::vector<Datum::List> rows;
    for (std::size_t cell = 0; const auto& label : chart.rowLabels) {
        auto& row = rows.emplace_back(Datum::List{label});
        while (row.size() < headings.size()) {
            row.push_back(chartCell(chart.cells[cell++]));
        }
    }
    return tableOf("heat_map", chart.title, headings, std::move(rows));
}

Scale::Scale(const std::vector<double>& values, bool isLogarithmic)
    : m_isLogarithmic(isLogarithmic)
{
    bool isFirst = true;
    for (const double value : values) {
        const double place = isLogarithmic ? std::log10(value) : value;
        if (!std::isfinite(place)) {
            continue;
        }
        m_low = isFirst ? place : std::min(m_low, place);
        m_high = isFirst ? place : std::max(m_high, place);
        isFirst = false;
    }
    if (m_high - m_low <= 1e-12 * std::abs(m_high)) {
        const double margin = isLogarithmic || m_low == 0 ? 0.5 : std::abs(m_low) / 10;
        m_low -= margin;
        m_high += margin;
    }
}

double Scale::positionOf(double value) const
{
    // Halved, because a range of float64 values can be wider than the largest of them.
    const double position =
        ((m_isLogarithmic ? std::log10(value) : value) / 2 - m_low / 2) / (m_high / 2 - m_low / 2);
    return position > 0 ? std::min(position, 1.0) : 0;
}

double Scale::valueAt(double position) const
{
    const double place = std::lerp(m_low, m_high, position);
    return m_isLogarithmic ? std::pow(10, place) : place;
}

std::vector<double> Scale::ticks(int count) const
{
    const bool byDecades = m_isLogarithmic && std::floor(m_high) - std::ceil(m_low) >= 1;
    const double low = byDecades ? m_low : valueAt(0);
    const double high = byDecades ? m_high : valueAt(1);
    const double rough = high / std::max(count, 2) - low / std::max(count, 2);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = byDecades ? std::ceil(rough)
                                  : power
            * (rough > 7 * power          ? 10
                    : rough > 3 * power   ? 5
                    : rough > 1.5 * power ? 2
                                          : 1);
    std::vector<double> result;
    for (int i = 0; i < 4 * count + 4; ++i) {
        const double tick = (std::ceil(low / step) + i) * step + 0.0;
        if (!(tick <= high + step * 1e-9)) {
            break;
        }
        result.push_back(byDecades ? std::pow(10, tick) : tick);
    }
    // One tick alone gives no scale.
    constexpr int kFinestTry = 8;
    return result.size() < 2 && count < kFinestTry ? ticks(std::max(count, 2) + 1) : result;
}

std::string Scale::labelOf(double tick) const
{
    const double spread = std::abs(valueAt(1) / 2 - valueAt(0) / 2);
    const double digits =
        tick == 0 || !(spread > 0) ? 3 : std::clamp(std::log10(std::abs(tick) / spread) + 3, 3.0, 15.0);
    return std::abs(tick) >= 1000 && std::abs(tick) < 1e6 && digits < 5
        ? fmt::format("{:.0f}", tick)
        : fmt::format("{:.{}g}", tick, static_cast<int>(digits));
}

} // namespace ckptview
