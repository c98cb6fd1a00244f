#include "core/analysis/runs/run_order.h"

#include "core/analysis/runs/numbered_names.h"
#include "core/io/text.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <tuple>
#include <utility>

namespace ckptview {

namespace {

/// By epoch and step as far as they were saved, else by name. A checkpoint without them stays behind
/// its neighbour by name, or comes last if its name has no number either.
void sortPoints(std::vector<RunPoint>& points)
{
    std::ranges::sort(points, naturalLess, &RunPoint::file);
    if (orderByRisingNames(points)) {
        return;
    }
    const auto numberOf = [](const Datum& counter) {
        return std::isnan(counter.number().value_or(0)) ? std::nullopt : counter.number();
    };
    const auto having = [&](Datum RunPoint::* counter) {
        return std::ranges::count_if(
            points, [&](const RunPoint& point) { return numberOf(point.*counter).has_value(); });
    };
    // A step count that starts afresh in each epoch, or after a bad resume, would shuffle them.
    const auto counter =
        having(&RunPoint::step) > having(&RunPoint::epoch) ? &RunPoint::step : &RunPoint::epoch;
    const bool anyNumbered = std::ranges::any_of(points, &RunPoint::isNumbered);

    std::vector<std::tuple<double, double, int, std::size_t>> order;
    double place = -HUGE_VAL;
    double step = -HUGE_VAL;
    for (std::size_t i = 0; i < points.size(); ++i) {
        const auto& point = points[i];
        const bool comesLast =
            point.epoch.number() == -1 || (anyNumbered && !point.isNumbered && !numberOf(point.*counter));
        if (!comesLast) {
            place = numberOf(point.*counter).value_or(place);
            step = numberOf(point.step).value_or(step);
        }
        const int rank = !numberOf(point.*counter) ? 2 : point.isNumbered ? 0 : 1;
        order.emplace_back(comesLast ? HUGE_VAL : place,
            comesLast ? numberOf(point.step).value_or(HUGE_VAL) : step, rank, i);
    }
    std::ranges::sort(order);
    std::vector<RunPoint> sorted;
    sorted.reserve(points.size());
    for (const auto& each : order) {
        sorted.push_back(std::move(points[std::get<3>(each)]));
    }
    points = std::move(sorted);
}

std::string afterText(const RunPoint* predecessor)
{
    return predecessor == nullptr ? "" : predecessor->path + " " + predecessor->fingerprint;
}

bool standAtOneStep(const RunPoint& copy, const RunPoint& original)
{
    if (copy.step.number() && original.step.number()) {
        return copy.step.number() == original.step.number();
    }
    return !copy.epoch.number() || !original.epoch.number() || copy.epoch.number() == -1
        || copy.epoch.number() == original.epoch.number();
}

} // namespace

void orderPoints(std::vector<RunPoint>& points)
{
    sortPoints(points);
    std::vector<std::vector<std::size_t>> copiesOf(points.size());
    std::vector<bool> isCopy(points.size());
    for (std::size_t i = 0; i < points.size(); ++i) {
        auto& point = points[i];
        point.sameAs.reset();
        point.mayBeCopy = false;
        for (auto at = points.size(); !point.isNumbered && point.isUsable() && !point.sameAs && at-- > 0;) {
            const auto& original = points[at];
            if (!original.isNumbered || !original.isUsable() || !standAtOneStep(point, original)) {
                continue;
            }
            if (!point.digest || !original.digest) {
                point.mayBeCopy = true;
            } else if (point.digest == original.digest) {
                point.sameAs = at;
                point.mayBeCopy = false;
                copiesOf[at].push_back(i);
                isCopy[i] = true;
            }
        }
    }
    std::vector<RunPoint> ordered;
    ordered.reserve(points.size());
    for (std::size_t i = 0; i < points.size(); ++i) {
        if (isCopy[i]) {
            continue;
        }
        const auto original = ordered.size();
        ordered.push_back(std::move(points[i]));
        for (const auto copy : copiesOf[i]) {
            ordered.emplace_back(std::move(points[copy])).sameAs = original;
        }
    }
    points = std::move(ordered);
}

std::vector<std::optional<std::size_t>> predecessorsIn(const std::vector<RunPoint>& points)
{
    std::vector<std::optional<std::size_t>> predecessors(points.size());
    std::optional<std::size_t> last;
    for (std::size_t i = 0; i < points.size(); ++i) {
        if (points[i].isUsable() && points[i].isStep()) {
            predecessors[i] = std::exchange(last, i);
        }
    }
    return predecessors;
}

void keepMeasures(RunPoint& point, RunMeasures measures, const RunPoint* predecessor)
{
    measures.after = afterText(predecessor);
    point.digest = measures.digest;
    point.measures = std::make_shared<const RunMeasures>(std::move(measures));
}

void dropStaleMeasures(std::vector<RunPoint>& points)
{
    const auto predecessors = predecessorsIn(points);
    for (std::size_t i = 0; i < points.size(); ++i) {
        const auto before = predecessors[i];
        if (points[i].measures && points[i].isStep()
            && points[i].measures->after != afterText(before ? &points[*before] : nullptr)) {
            points[i].measures.reset();
        }
    }
}

} // namespace ckptview
