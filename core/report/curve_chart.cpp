#include "core/report/curve_chart.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace ckptview {

std::optional<std::size_t> CurveSeries::indexNear(double x) const
{
    const auto& steps = curve->steps;
    const double step = (x - xOffset) / xScale;
    // Some trainers log under the step before that of the checkpoint.
    if (step < steps.front() - 1 || step > steps.back() + 1) {
        return std::nullopt;
    }
    auto after = std::min(std::ranges::lower_bound(steps, step), steps.end() - 1);
    if (after != steps.begin() && step - after[-1] < *after - step) {
        --after;
    }
    return static_cast<std::size_t>(after - steps.begin());
}

std::pair<double, double> CurveChart::extent() const
{
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
    for (const auto& each : series) {
        low = std::min(low, each.xAt(0));
        high = std::max(high, each.xAt(each.curve->steps.size() - 1));
    }
    return low < high    ? std::pair(low, high)
        : series.empty() ? std::pair(0.0, 1.0)
                         : std::pair(low - 1, high + 1);
}

std::vector<ChartPoint> thinned(
    const CurveSeries& series, double low, double high, std::size_t columns, double smoothing)
{
    const auto& values = series.curve->values;
    std::vector<ChartPoint> line;
    std::optional<ChartPoint> least;
    ChartPoint greatest;
    const auto endColumn = [&] {
        if (const auto point = std::exchange(least, std::nullopt)) {
            line.push_back(point->x <= greatest.x ? *point : greatest);
            if (point->x != greatest.x) {
                line.push_back(point->x <= greatest.x ? greatest : *point);
            }
        }
    };
    const double width = (high - low) / static_cast<double>(columns);
    double columnEnd = -HUGE_VAL;
    double sum = 0;
    double weight = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
        const bool isFinite = std::isfinite(values[i]);
        if (isFinite) {
            sum = smoothing * sum + values[i];
            weight = smoothing * weight + 1;
        }
        // One point beyond each end, so that the line reaches the edge.
        if (i + 1 < values.size() && series.xAt(i + 1) < low) {
            continue;
        }
        const ChartPoint point{series.xAt(i), isFinite ? sum / weight : NAN};
        const bool isNewColumn = point.x >= columnEnd;
        if (isNewColumn) {
            endColumn();
            columnEnd = low + (std::floor((point.x - low) / width) + 1) * width;
        }
        if (!isFinite) {
            if (isNewColumn && (line.empty() || !std::isnan(line.back().y))) {
                line.push_back(point);
            }
        } else if (!least) {
            least = greatest = point;
        } else if (point.y < least->y) {
            least = point;
        } else if (point.y > greatest.y) {
            greatest = point;
        }
        if (point.x > high) {
            break;
        }
    }
    endColumn();
    return line;
}

Table tableOf(const std::vector<CurveChart>& charts, std::string name, std::string title)
{
    struct Group {
        std::string name;
        std::string axis;
        std::vector<double> positions;
        /// By chart. A run that was resumed may have several, of which the later stands.
        std::vector<std::vector<CurveSeries>> series;
        std::size_t firstRow = 0;
    };
    const auto groups = std::make_shared<std::vector<Group>>();
    std::map<std::pair<std::string, std::string>, std::size_t> groupOf;
    for (std::size_t column = 0; column < charts.size(); ++column) {
        for (const auto& series : charts[column].series) {
            const auto [found, isNew] =
                groupOf.try_emplace({series.name, charts[column].axis}, groups->size());
            auto& group = isNew ? groups->emplace_back(Group{series.name, charts[column].axis, {},
                                      std::vector<std::vector<CurveSeries>>(charts.size())})
                                : (*groups)[found->second];
            group.series[column].push_back(series);
            const auto known = std::ssize(group.positions);
            for (std::size_t i = 0; i < series.curve->steps.size(); ++i) {
                group.positions.push_back(series.xAt(i));
            }
            std::ranges::inplace_merge(group.positions, group.positions.begin() + known);
            group.positions.erase(std::ranges::unique(group.positions).begin(), group.positions.end());
        }
    }
    Table table{std::move(name), std::move(title)};
    for (auto& group : *groups) {
        group.firstRow = std::exchange(table.rows, table.rows + group.positions.size());
    }
    const auto at = [groups](std::size_t row) {
        const auto& group = *std::prev(std::ranges::upper_bound(*groups, row, {}, &Group::firstRow));
        return std::pair(&group, group.positions[row - group.firstRow]);
    };
    table.add("series", "Of", Unit::Text, [at](std::size_t row) { return at(row).first->name; });
    table.add("axis", "Counted in", Unit::Text, [at](std::size_t row) { return at(row).first->axis; });
    table.add("position", "At", Unit::Count, [at](std::size_t row) { return wholeIfItIs(at(row).second); });
    for (std::size_t column = 0; column < charts.size(); ++column) {
        table.add(charts[column].title, charts[column].title, Unit::Number, [at, column](std::size_t row) {
            const auto [group, x] = at(row);
            Datum value = Blank::NotApplicable;
            for (const auto& series : group->series[column]) {
                if (const auto index = series.indexNear(x); index && series.xAt(*index) == x) {
                    value = series.curve->values[*index];
                }
            }
            return value;
        });
    }
    return table;
}

} // namespace ckptview
