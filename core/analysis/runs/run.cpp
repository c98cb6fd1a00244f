#include "core/analysis/runs/run.h"

#include "core/analysis/runs/run_logs.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

namespace ckptview {

namespace {

/// Those with non-finite values, or else those that moved most.
std::vector<std::string> modulesHit(const RunMeasures& measures)
{
    auto modules = sumsByModule(measures.tensors, heatMapDepth(measures.tensors));
    const bool byCount =
        std::ranges::any_of(modules, [](const auto& module) { return module.second.nonFinite > 0; });
    const auto harm = [&](const std::pair<std::string, WeightSums>& module) {
        return byCount ? static_cast<double>(module.second.nonFinite)
                       : module.second.relativeChange().value_or(0);
    };
    std::erase_if(modules, [&](const auto& module) { return !(harm(module) > 0); });
    std::ranges::stable_sort(modules, std::greater(), harm);
    std::vector<std::string> names;
    for (const auto& module : modules) {
        if (byCount || harm(module) >= harm(modules.front()) / 4) {
            names.push_back(module.first);
        }
    }
    return names;
}

// In the order of EventCode.
constexpr auto kEventNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"diverged", "Diverged"},
    {"incomplete", "Incomplete"},
    {"weights_reset", "Weights reset"},
    {"optimizer_reset", "Optimizer reset"},
    {"schedule_reset", "Schedule reset"},
    {"frozen", "Frozen layers"},
    {"stalled", "Stalled"},
    {"ema_stale", "Stale average"},
    {"dead_units", "Dead units"},
    {"log_spike", "Loss spike"},
});

} // namespace

std::string_view nameOf(EventCode code)
{
    return kEventNames.at(static_cast<std::size_t>(code)).first;
}

std::string_view titleOf(EventCode code)
{
    return kEventNames.at(static_cast<std::size_t>(code)).second;
}

void WeightSums::add(const WeightSums& other)
{
    squares += other.squares;
    earlierSquares += other.earlierSquares;
    laterSquares += other.laterSquares;
    products += other.products;
    squaredGaps += other.squaredGaps;
    nonFinite += other.nonFinite;
}

double WeightSums::l2() const
{
    // The sum leaves out what is not finite, and that may have been everything.
    return squares == 0 && nonFinite > 0 ? NAN : std::sqrt(squares);
}

std::optional<double> WeightSums::relativeChange() const
{
    return earlierSquares > 0 ? std::optional(std::sqrt(squaredGaps / earlierSquares)) : std::nullopt;
}

std::optional<double> WeightSums::cosine() const
{
    if (!(earlierSquares > 0 && laterSquares > 0)) {
        return std::nullopt;
    }
    // The roots would round equal weights to just under 1.
    return squaredGaps == 0
        ? 1
        : std::clamp(products / std::sqrt(earlierSquares) / std::sqrt(laterSquares), -1.0, 1.0);
}

std::vector<std::pair<std::string, WeightSums>> sumsByModule(
    const std::vector<TensorMeasure>& tensors, unsigned depth)
{
    std::vector<std::pair<std::string, WeightSums>> modules;
    std::unordered_map<std::string_view, std::size_t> indexOf;
    for (const auto& tensor : tensors) {
        const auto [found, isNew] = indexOf.emplace(modulePrefix(tensor.name, depth), modules.size());
        if (isNew) {
            modules.emplace_back(found->first, WeightSums());
        }
        modules[found->second].second.add(tensor.sums);
    }
    return modules;
}

unsigned heatMapDepth(const std::vector<TensorMeasure>& tensors)
{
    constexpr std::size_t kMostModules = 48;
    constexpr unsigned kDeepest = 8;
    const auto countAt = [&](unsigned depth) {
        std::unordered_set<std::string_view> modules;
        for (const auto& tensor : tensors) {
            modules.insert(modulePrefix(tensor.name, depth));
        }
        return modules.size();
    };
    unsigned depth = 1;
    for (auto now = countAt(depth); depth < kDeepest; ++depth) {
        const auto deeper = countAt(depth + 1);
        // A few rows say too little, so a model of 80 blocks gets them all.
        if (now > 1 && deeper > (now < 8 ? 4 * kMostModules : kMostModules)) {
            break;
        }
        now = deeper;
    }
    return depth;
}

std::optional<double> RunPoint::savedMetric(std::string_view name) const
{
    const auto saved = std::ranges::find(metrics, name, &std::pair<std::string, double>::first);
    return saved == metrics.end() ? std::nullopt : std::optional(saved->second);
}

std::vector<std::string> RunPoint::problems() const
{
    auto all = measures ? measures->errors : std::vector<std::string>();
    if (!error.empty()) {
        all.push_back(fmt::format("It cannot be read: {}.", error));
    }
    all.insert(all.end(), suspect.begin(), suspect.end());
    return all;
}

const Log& Run::log() const
{
    static const Log none;
    return logs ? logs->merged : none;
}

bool Run::isMeasured() const
{
    return isIndexed && std::ranges::all_of(points, [](const RunPoint& point) {
        return point.measures || !point.isUsable();
    });
}

std::size_t Run::stepCount() const
{
    return isIndexed ? static_cast<std::size_t>(std::ranges::count_if(points, &RunPoint::isStep))
                     : layout.checkpoints.size();
}

std::optional<std::size_t> Run::firstBad() const
{
    const auto bad = std::ranges::find_if(points, [](const RunPoint& point) {
        return !point.error.empty() || !point.suspect.empty()
            || (point.measures && !point.measures->errors.empty());
    });
    return bad == points.end() ? std::nullopt : std::optional(static_cast<std::size_t>(bad - points.begin()));
}

std::optional<std::size_t> Run::lastGood() const
{
    std::optional<std::size_t> last;
    for (std::size_t i = 0, end = firstBad().value_or(points.size()); i < end; ++i) {
        if (points[i].isBeingWritten) {
            continue;
        }
        if (!points[i].measures) {
            return std::nullopt;
        }
        last = points[i].isStep() ? i : last;
    }
    return last;
}

const RunEvent* Run::worstEvent() const
{
    const auto worst = std::ranges::min_element(events, {}, &RunEvent::severity);
    return worst == events.end() || worst->severity == Severity::Note ? nullptr : &*worst;
}

std::string verdictOf(const Run& run)
{
    const auto bad = run.firstBad();
    const auto good = run.lastGood();
    if (!bad && !run.isMeasured()) {
        return "Nothing stands out in the indexes; the values are not all checked yet.";
    }
    if (!bad && !good) {
        return "No checkpoint is complete yet.";
    }
    if (!bad) {
        const auto count = std::ranges::count_if(
            run.points, [](const RunPoint& point) { return point.isUsable() && point.isStep(); });
        const auto* late = run.worstEvent();
        return fmt::format("No findings in {}. {}Last checkpoint without findings: {}.",
            counted(static_cast<std::uint64_t>(count), "checkpoint"), late != nullptr ? late->seen + " " : "",
            run.points[good.value_or(0)].file);
    }
    const auto& point = run.points[*bad];
    auto text = fmt::format("First trouble at {}. {}", point.file, joined(point.problems(), " "));
    const bool hasDiverged = std::ranges::any_of(run.events,
        [&](const RunEvent& event) { return event.code == EventCode::Diverged && event.point == bad; });
    if (const auto hit =
            point.measures && hasDiverged ? modulesHit(*point.measures) : std::vector<std::string>();
        !hit.empty()) {
        text += fmt::format(" Hit first: {}.", listed(hit));
    }
    if (good) {
        return text + fmt::format(" Last checkpoint without findings: {}.", run.points[*good].file);
    }
    return text
        + (*bad == 0 ? " No checkpoint comes before it."
                     : " The earlier checkpoints are not all checked yet.");
}

} // namespace ckptview
