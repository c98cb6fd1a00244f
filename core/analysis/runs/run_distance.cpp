#include "core/analysis/runs/run_distance.h"

#include "core/analysis/compare/diff.h"
#include "core/analysis/runs/errands.h"
#include "core/analysis/runs/measure_batch.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/layouts/opening.h"
#include "core/remote/locations.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

namespace ckptview {

namespace {

void compareAtStep(const RunOptions& options, StepDistance& step)
{
    const auto open = [&](const std::string& path) {
        return surveyOf(openCheckpoint(path), options.forSurvey());
    };
    Comparison comparison(open(step.pathA), open(step.pathB), {});
    comparison.run();
    const auto diff = comparison.results();
    const auto& plan = *diff->plan;
    step.isIdentical = true;
    for (std::size_t row = 0; row < diff->rows.size(); ++row) {
        const auto& pair = plan.pairs[row];
        const auto& facts = pair.a != kNoTensor ? plan.a->facts[pair.a] : plan.b->facts[pair.b];
        const auto& difference = diff->rows[row].difference;
        const auto& array =
            pair.a != kNoTensor ? plan.a->checkpoint->array(pair.a) : plan.b->checkpoint->array(pair.b);
        const bool isFrozen = facts.role == Role::Buffer && array.declared == Declared::Frozen;
        if ((facts.role != Role::Parameter && !isFrozen) || facts.isRepeat) {
            continue;
        }
        step.isIdentical = step.isIdentical && difference && difference->isEqual;
        if (!difference) {
            ++step.unpaired;
            continue;
        }
        auto sums = sumsOf(*difference);
        sums.nonFinite = difference->isEqual ? 0 : difference->nonFiniteA + difference->nonFiniteB;
        step.whole.add(sums);
        step.tensors.push_back({pair.name, sums, true, true});
    }
    step.isIdentical = step.isIdentical && !step.tensors.empty();
}

using Position = std::optional<double> (*)(const RunPoint&, std::size_t numberStart);

/// Where the names of a run's checkpoints begin to differ, so that the 50 of "resnet50_3.pt" is passed over.
std::size_t startOfCount(const Run& run)
{
    std::set<std::string> names;
    for (const auto& point : run.points) {
        if (point.isNumbered && point.hasModel) {
            names.insert(fileNameOf(point.file));
        }
    }
    if (names.size() < 2) {
        return 0;
    }
    const auto& name = *names.begin();
    const std::string shared(name.begin(), std::ranges::mismatch(name, *names.rbegin()).in1);
    return shared.find_last_not_of("0123456789") + 1;
}

std::map<double, const RunPoint*> pointsBy(const Run& run, Position positionOf)
{
    std::map<double, const RunPoint*> points;
    const auto numberStart = startOfCount(run);
    for (const auto& point : run.points) {
        if (const auto position = positionOf(point, numberStart);
            position && point.isUsable() && point.isStep() && point.hasModel) {
            points.emplace(*position, &point);
        }
    }
    return points;
}

std::optional<double> numberInName(const RunPoint& point, std::size_t numberStart)
{
    const auto name = fileNameOf(point.file);
    const auto start = name.find_first_of("0123456789", numberStart);
    const auto number = point.isNumbered && start != std::string::npos
        ? parseUnsigned(name.substr(start, name.find_first_not_of("0123456789", start) - start))
        : std::nullopt;
    return number ? std::optional(static_cast<double>(*number)) : std::nullopt;
}

} // namespace

std::optional<double> distanceOf(const WeightSums& sums)
{
    return sums.nonFinite > 0 ? std::optional<double>(NAN) : sums.relativeChange();
}

const StepDistance* RunDistance::firstDifferent() const
{
    const auto found = std::ranges::find_if(
        steps, [](const StepDistance& step) { return !step.isIdentical && step.error.empty(); });
    return found == steps.end() ? nullptr : &*found;
}

const StepDistance* RunDistance::lastIdentical() const
{
    const StepDistance* last = nullptr;
    for (const auto& step : steps) {
        if (!step.isIdentical && step.error.empty()) {
            break;
        }
        last = step.isIdentical ? &step : last;
    }
    return last;
}

RunDistance distanceBetween(const Run& a, const Run& b, const RunOptions& options, Progress& progress)
{
    const std::array<std::pair<const char*, Position>, 3> units{{
        {"step", [](const RunPoint& point, std::size_t) { return point.atStep; }},
        {"epoch", [](const RunPoint& point, std::size_t) { return point.atEpoch; }},
        {"number", numberInName},
    }};
    RunDistance distance{"step"};
    for (const auto& [unit, positionOf] : units) {
        const auto inA = pointsBy(a, positionOf);
        const auto inB = pointsBy(b, positionOf);
        if (inA.empty() || inB.empty()) {
            continue;
        }
        distance.unit = unit;
        for (const auto& [position, point] : inA) {
            if (const auto other = inB.find(position); other != inB.end()) {
                distance.steps.push_back(
                    {position, point->path, other->second->path, point->file, other->second->file});
            }
        }
        break;
    }
    distance.steps = compareSteps(std::move(distance.steps), options, progress);
    return distance;
}

std::vector<StepDistance> compareSteps(
    std::vector<StepDistance> steps, const RunOptions& options, Progress& progress)
{
    std::vector<std::string> paths;
    for (const auto& step : steps) {
        paths.insert(paths.end(), {step.pathA, step.pathB});
    }
    if (const auto* host = hostAt(paths)) {
        auto compared = host->follow(kCompareStepsErrand, followedIn(progress), steps, options);
        host->require(std::ranges::equal(compared, steps, {}, &StepDistance::step, &StepDistance::step));
        return compared;
    }
    progress.total = steps.size();
    progress.done = 0;
    for (auto& step : steps) {
        try {
            compareAtStep(options, step);
        } catch (const Error& error) {
            if (error.isOutage()) {
                throw;
            }
            step.error = error.what();
        }
        ++progress.done;
    }
    return steps;
}

} // namespace ckptview
