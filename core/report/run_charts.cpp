#include "core/report/run_charts.h"

#include "core/analysis/runs/run_logs.h"
#include "core/conventions/terms.h"
#include "core/conventions/words.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <set>

namespace ckptview {

namespace {

constexpr std::string_view kRateTitle = "Learning rate";
constexpr std::string_view kNormTitle = "Weight norm";

/// Charts by title, in the order in which they are first asked for.
class ChartShelf {
public:
    void add(const std::string& title, const std::string& unit, CurveSeries series)
    {
        // Runs that count differently get a chart each, since they share no axis.
        const auto [found, isNew] = m_positionOf.try_emplace({title, unit}, m_charts.size());
        if (isNew) {
            m_charts.push_back(
                {m_titles.insert(title).second ? title : fmt::format("{}, by {}", title, unit), unit});
        }
        m_charts[found->second].series.push_back(std::move(series));
    }

    std::vector<CurveChart> take(const std::string& goal)
    {
        for (auto& chart : m_charts) {
            chart.isLogarithmic = spansDecades(chart);
        }
        const auto rankOfChart = [&](const CurveChart& chart) {
            const auto& title = chart.title;
            return isLossName(title) && !hasTerm(Term::ValidationWord, title) && title != goal ? 0
                : title == goal                                                                ? 1
                : namesALearningRate(title) || title == kRateTitle                             ? 2
                : title == kNormTitle                                                          ? 3
                : isLowerBetter(title)                                                         ? 4
                                                                                               : 5;
        };
        // One of each kind first, and then the others of each.
        std::array<int, 6> taken{};
        std::vector<std::pair<int, std::size_t>> order;
        for (std::size_t i = 0; i < m_charts.size(); ++i) {
            const auto rank = rankOfChart(m_charts[i]);
            order.emplace_back(
                taken.at(static_cast<std::size_t>(rank))++ == 0 && rank < 5 ? rank : 10 + rank, i);
        }
        std::ranges::sort(order);
        std::vector<CurveChart> charts;
        charts.reserve(order.size());
        for (const auto& each : order) {
            charts.push_back(std::move(m_charts[each.second]));
        }
        return charts;
    }

private:
    static bool spansDecades(const CurveChart& chart)
    {
        double least = HUGE_VAL;
        double most = 0;
        for (const auto& series : chart.series) {
            for (const double value : series.curve->values) {
                least = value < least ? value : least;
                most = value > most && value < HUGE_VAL ? value : most;
            }
        }
        return least > 0 && most > 50 * least && isLowerBetter(chart.title) != false;
    }

    std::vector<CurveChart> m_charts;
    std::map<std::pair<std::string, std::string>, std::size_t> m_positionOf;
    std::set<std::string> m_titles;
};

/// A value for each checkpoint that has one. Its curve is null if none has.
CurveSeries seriesOfPoints(
    const Run& run, const RunAxis& axis, const std::function<std::optional<double>(std::size_t)>& valueAt)
{
    CurveSeries series;
    for (std::size_t at = 0; at < run.points.size(); ++at) {
        if (const auto value = run.points[at].isStep() ? valueAt(at) : std::nullopt;
            value && !std::isnan(axis.positionOf(at))) {
            series.dots.push_back({{axis.positionOf(at), *value}, at});
        }
    }
    std::ranges::stable_sort(series.dots, {}, [](const CurveSeries::Dot& dot) { return dot.at.x; });
    Curve curve;
    for (const auto& dot : series.dots) {
        if (curve.steps.empty() || curve.steps.back() < dot.at.x) {
            curve.steps.push_back(dot.at.x);
            curve.values.push_back(dot.at.y);
        }
    }
    series.curve = curve.steps.empty() ? nullptr : std::make_shared<const Curve>(std::move(curve));
    return series;
}

void addLogged(ChartShelf& shelf, const RunPtr& run, const RunAxis& axis, const CurveSeries& look)
{
    std::map<std::string_view, std::size_t> uses;
    for (const auto& curve : run->log().curves) {
        ++uses[curve.name];
    }
    for (const auto& curve : run->log().curves) {
        auto series = look;
        series.curve = {run->logs, &curve};
        std::string unit(nameOf(curve.axis));
        if (const auto line = axis.stepsOfEpochs(); line && curve.axis == StepAxis::Epoch) {
            const bool isShifted = run->points.front().countsEpochsFromZero && curve.steps.front() == 1;
            series.xScale = line->second;
            series.xOffset = line->first - (isShifted ? line->second : 0);
            unit = "step";
        }
        const auto positions = positionsOn(curve, *run);
        for (std::size_t at = 0; at < run->points.size(); ++at) {
            const auto position = run->points[at].isStep() ? positions[at] : std::nullopt;
            if (const auto index =
                    position ? series.indexNear(series.xOffset + series.xScale * *position) : std::nullopt) {
                series.dots.push_back({{series.xAt(*index), curve.values[*index]}, at});
            }
        }
        const auto folder = fileNameOf(folderOf(curve.source));
        const auto writer =
            contains(curve.source, ".tfevents.") && folderOf(curve.source) != run->layout.folder
            ? folder
            : fileNameOf(curve.source);
        shelf.add(uses[curve.name] > 1 ? fmt::format("{} ({})", curve.name, writer) : curve.name, unit,
            std::move(series));
    }
}

void addSaved(ChartShelf& shelf, const Run& run, const RunAxis& axis, const CurveSeries& look)
{
    const auto add = [&](std::string_view title,
                         const std::function<std::optional<double>(const RunPoint&)>& valueOf) {
        auto series = seriesOfPoints(run, axis, [&](std::size_t at) { return valueOf(run.points[at]); });
        if (series.curve) {
            shelf.add(std::string(title), axis.unit(),
                {look.name, look.style, look.run, series.curve, 0, 1, std::move(series.dots)});
        }
    };
    const auto& curves = run.log().curves;
    std::set<std::string_view> logged;
    for (const auto& curve : curves) {
        logged.insert(curve.name);
    }
    for (const auto& name : metricNamesOf(run)) {
        if (!logged.contains(name)) {
            add(name, [&](const RunPoint& point) { return point.savedMetric(name); });
        }
    }
    if (std::ranges::none_of(curves, namesALearningRate, &Curve::name)) {
        add(kRateTitle, &RunPoint::learningRate);
    }
    add(kNormTitle, [](const RunPoint& point) {
        return point.measures && point.hasModel && !std::isnan(point.measures->whole.l2())
            ? std::optional(point.measures->whole.l2())
            : std::nullopt;
    });
    add("Relative change", [](const RunPoint& point) {
        return point.measures ? point.measures->whole.relativeChange() : std::nullopt;
    });
    add("Loss scale", &RunPoint::lossScale);
}

void addMarks(CurveChart& chart, const RunSet& set, const std::vector<RunAxis>& axes)
{
    for (std::set<std::size_t> marked; const auto& series : chart.series) {
        if (!marked.insert(series.run).second) {
            continue;
        }
        const auto& run = *set.runs[series.run];
        for (const auto& event : run.events) {
            const auto& point = run.points[std::min(event.point.value_or(0), run.points.size() - 1)];
            const auto own = chart.axis == axes[series.run].unit()
                ? std::optional(axes[series.run].positionOf(event.point.value_or(0)))
                : chart.axis == "epoch" ? point.atEpoch
                                        : std::nullopt;
            const auto x = event.loggedAt && nameOf(event.loggedAxis) == chart.axis ? event.loggedAt
                : event.point                                                       ? own
                                                                                    : std::nullopt;
            if (x && !std::isnan(*x)) {
                const auto owner = set.runs.size() > 1 ? set.names[series.run] + ": " : "";
                chart.marks.push_back({*x, markOf(event.severity), owner + std::string(titleOf(event.code)),
                    owner + event.message()});
            }
        }
    }
    std::ranges::stable_sort(chart.marks, {}, &ChartMark::mark);
}

} // namespace

Mark markOf(Severity severity)
{
    return severity == Severity::Error  ? Mark::Error
        : severity == Severity::Warning ? Mark::Warning
                                        : Mark::Note;
}

bool namesALearningRate(std::string_view name)
{
    return hasWord(name, {"lr"}) || (hasWord(name, {"learning"}) && hasWord(name, {"rate"}));
}

RunAxis::RunAxis(const Run& run)
{
    const auto having = [&](std::optional<double> RunPoint::* counter) {
        return std::ranges::count_if(
            run.points, [&](const RunPoint& point) { return (point.*counter).has_value(); });
    };
    const auto steps = having(&RunPoint::atStep);
    const auto epochs = having(&RunPoint::atEpoch);
    m_unit = steps == 0 && epochs == 0 ? "checkpoint" : steps >= epochs ? "step" : "epoch";
    const RunPoint* first = nullptr;
    double count = 0;
    for (const auto& point : run.points) {
        count += point.isStep() ? 1 : 0;
        m_positions.push_back(
            m_unit == "checkpoint" ? count : (m_unit == "step" ? point.atStep : point.atEpoch).value_or(NAN));
        if (!point.atStep || !point.atEpoch) {
            continue;
        }
        first = first == nullptr ? &point : first;
        if (const double scale =
                (*point.atStep - first->atStep.value_or(0)) / (*point.atEpoch - first->atEpoch.value_or(0));
            std::isfinite(scale) && scale > 0) {
            m_stepsOfEpochs = {*point.atStep - scale * *point.atEpoch, scale};
        }
    }
}

std::vector<CurveChart> curveChartsOf(const RunSet& set)
{
    ChartShelf shelf;
    std::vector<RunAxis> axes;
    for (std::size_t at = 0; at < set.runs.size(); ++at) {
        const auto& axis = axes.emplace_back(*set.runs[at]);
        const CurveSeries look{set.names[at], at, at};
        addLogged(shelf, set.runs[at], axis, look);
        addSaved(shelf, *set.runs[at], axis, look);
    }
    const auto& best = set.bests[set.bestRun.value_or(0)];
    auto charts = shelf.take(best ? best->goal.metric : "");
    for (auto& chart : charts) {
        addMarks(chart, set, axes);
    }
    return charts;
}

std::vector<CurveChart> curveChartsOf(const std::shared_ptr<const Log>& log)
{
    ChartShelf shelf;
    for (const auto& curve : log->curves) {
        shelf.add(curve.name, std::string(nameOf(curve.axis)), {.name = curve.name, .curve = {log, &curve}});
    }
    return shelf.take("eval_loss");
}

CurveChart historyChart(const Run& run, const std::string& tensor, const std::vector<TensorSnapshot>& history)
{
    const RunAxis axis(run);
    CurveChart chart{tensor, axis.unit()};
    // Positions in kQuantileLevels, each with a style that it shares with its mirror image.
    for (const auto& [level, style] :
        {std::pair<std::size_t, std::size_t>(5, 1), {4, 2}, {3, 0}, {2, 2}, {1, 1}}) {
        auto series = seriesOfPoints(run, axis, [&, index = level](std::size_t at) {
            const auto found = std::ranges::lower_bound(history, at, {}, &TensorSnapshot::point);
            return found != history.end() && found->point == at ? std::optional(found->quantiles[index])
                                                                : std::nullopt;
        });
        series.name = level == 3 ? "median" : fmt::format("{:g} %", 100 * kQuantileLevels.at(level));
        series.style = style;
        if (series.curve) {
            chart.series.push_back(std::move(series));
        }
    }
    return chart;
}

} // namespace ckptview
