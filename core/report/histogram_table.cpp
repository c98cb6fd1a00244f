#include "core/report/histogram_table.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptview {
namespace {

std::vector<Heading> withSideHeadings(
    std::vector<Heading> headings, std::size_t sides, const char* key, const char* title, Unit unit)
{
    if (sides == 1) {
        headings.push_back({key, title, unit});
    } else {
        headings.insert(headings.end(), {{"a", "A", unit}, {"b", "B", unit}});
    }
    return headings;
}

} // namespace

Spread spreadOf(const TensorSides& sides)
{
    Spread spread{distributionsOf(sides)};
    for (const auto& side : sides) {
        const auto dtype = valueTypeOf(side.array());
        spread.dtypes.push_back(isFloat(dtype) ? dtype : DType::Float64);
    }
    return spread;
}

std::vector<Histogram> histogramsOf(const Spread& spread, bool byExponent)
{
    int least = INT32_MAX;
    int most = INT32_MIN;
    for (const auto& side : spread.sides) {
        for (const auto& [exponent, count] : side.byExponent) {
            // Always wide enough to show where float16 ends.
            least = std::min({least, exponent, -26});
            most = std::max({most, exponent, 17});
        }
    }
    std::vector<Histogram> histograms;
    for (const auto& side : spread.sides) {
        auto& histogram = histograms.emplace_back(byExponent ? Histogram() : side.byValue);
        if (!byExponent || least > most) {
            continue;
        }
        histogram = {static_cast<double>(least), most + 1.0,
            std::vector<std::uint64_t>(static_cast<std::size_t>(most - least) + 1)};
        for (const auto& [exponent, count] : side.byExponent) {
            histogram.counts[static_cast<std::size_t>(exponent - least)] = count;
        }
    }
    return histograms;
}

Table histogramTable(const std::vector<Histogram>& histograms, bool byExponent)
{
    std::vector<Datum::List> rows;
    for (std::size_t bin = 0; !histograms.empty() && bin < histograms.front().counts.size(); ++bin) {
        auto& row =
            rows.emplace_back(Datum::List{histograms.front().edge(bin), histograms.front().edge(bin + 1)});
        for (const auto& histogram : histograms) {
            row.emplace_back(histogram.counts[bin]);
        }
    }
    const std::string suffix = byExponent ? "_exponent" : "";
    return tableOf("histogram", "Histogram",
        withSideHeadings({{"from" + suffix, "From", Unit::Number}, {"to" + suffix, "To", Unit::Number}},
            histograms.size(), "count", "Count", Unit::Count),
        std::move(rows));
}

Table spreadTable(const Spread& spread)
{
    std::vector<Datum::List> rows;
    const auto add = [&](std::string name, bool needsFinite,
                         const std::function<Datum(const Distribution&, DType)>& cell) {
        auto& row = rows.emplace_back(Datum::List{std::move(name)});
        for (std::size_t side = 0; side < spread.sides.size(); ++side) {
            row.push_back(needsFinite && spread.sides[side].statistics.finite == 0
                    ? Datum(Blank::None)
                    : cell(spread.sides[side], spread.dtypes[side]));
        }
    };
    add("min", true, [](const Distribution& of, DType dtype) { return Real{of.statistics.min, dtype}; });
    for (std::size_t level = 0; level < kQuantileLevels.size(); ++level) {
        add(kQuantileLevels[level] == 0.5 ? "median" : fmt::format("{:g} %", 100 * kQuantileLevels[level]),
            true, [&](const Distribution& of, DType dtype) { return Real{of.quantiles[level], dtype}; });
    }
    add("max", true, [](const Distribution& of, DType dtype) { return Real{of.statistics.max, dtype}; });
    add("mean", true, [](const Distribution& of, DType) {
        return Real{static_cast<double>(of.statistics.mean), DType::Float32};
    });
    add("std", true,
        [](const Distribution& of, DType) { return Real{of.statistics.deviation(), DType::Float32}; });
    add("zeros", false, [](const Distribution& of, DType) { return of.statistics.zeros; });
    add("NaN", false, [](const Distribution& of, DType) { return of.statistics.nan; });
    add("infinite", false, [](const Distribution& of, DType) { return of.statistics.inf; });
    return tableOf("quantiles", "Quantiles",
        withSideHeadings({{"quantile", "Quantile"}}, spread.sides.size(), "value", "Value", Unit::Text),
        std::move(rows));
}

Table changeTable(const std::vector<Change>& changes)
{
    std::vector<Datum::List> rows;
    for (const auto& change : changes) {
        rows.push_back({change.index, change.a, change.b, change.gap});
    }
    auto table = tableOf("largest_changes", "Largest changes",
        {{"index", "Index"}, {"a", "A", Unit::Number}, {"b", "B", Unit::Number},
            {"gap", "B − A", Unit::Number}},
        std::move(rows));
    table.emptyText = "No value changed.";
    return table;
}

} // namespace ckptview
