#include "core/report/overview_report.h"

#include "core/analysis/adapter.h"
#include "core/analysis/reading_order.h"
#include "core/conventions/words.h"
#include "core/io/cancel.h"
#include "core/io/text.h"
#include "core/report/architecture_report.h"
#include "core/report/info_report.h"
#include "core/report/probes.h"
#include "core/weights/decoded_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>

namespace ckptview {

namespace {

double largestMagnitude(const Statistics& of)
{
    return std::max(std::abs(of.min), std::abs(of.max));
}

double figureOfStatistics(const Statistics& of, LayerStatistic statistic)
{
    const auto count = static_cast<double>(of.finite);
    switch (statistic) {
    case LayerStatistic::Deviation: return of.deviation();
    case LayerStatistic::Mean: return std::abs(static_cast<double>(of.mean));
    case LayerStatistic::Norm: return of.l2();
    case LayerStatistic::Outlier: return largestMagnitude(of) / (of.l2() / std::sqrt(count));
    case LayerStatistic::Zeros: return static_cast<double>(of.zeros) / count;
    case LayerStatistic::LargestMagnitude:
    case LayerStatistic::Elements: break;
    }
    return largestMagnitude(of);
}

bool isOwnParameter(const Survey& survey, TensorId id)
{
    return survey.facts[id].role == Role::Parameter && !survey.facts[id].isRepeat;
}

} // namespace

std::vector<std::vector<Fact>> headlineFacts(const Survey& survey)
{
    std::vector<std::vector<Fact>> groups(3);
    auto* group = groups.data();
    for (auto& fact : factsOf(survey)) {
        if (const auto count = humanCount(survey.totals.parameters); fact.label == "Parameters"
            && fact.value == withCommas(survey.totals.parameters) && count != fact.value) {
            fact.detail = std::exchange(fact.value, count);
        }
        if (fact.label == "Model" && isOneOf(fact.value, {"model", "params"})
            && survey.model().prefix.empty()) {
            continue;
        }
        group = isOneOf(fact.label, {"Epoch", "Step", "Optimizer", "Loss scale"}) ? &groups.back() : group;
        group->push_back(std::move(fact));
    }
    if (const auto architecture = architectureOf(survey)) {
        groups[1] = architectureFacts(*architecture);
    }
    constexpr std::size_t kMostHeadlineMetrics = 4;
    for (std::size_t shown = 0; const auto& [path, value] : survey.training.metrics) {
        // The others are settings and counters, which the Training page lists.
        if (const auto name = lastPart(path, '/'); isLowerBetter(name) && shown++ < kMostHeadlineMetrics) {
            groups.back().push_back({std::string(name), shortNumber(value, 4), "as saved"});
        }
    }
    if (groups[1].empty() && groups[2].empty() && survey.hasModel()) {
        const auto& checkpoint = *survey.checkpoint;
        const auto largest = std::ranges::max(
            survey.model().tensors, {}, [&](TensorId id) { return checkpoint.array(id).elements; });
        groups[1] = {{"Data type", survey.dtypes.front().name,
                         survey.dtypes.size() > 1 ? "and " + counted(survey.dtypes.size() - 1, "other")
                                                  : "throughout"},
            {"Largest tensor", shapeText(checkpoint.array(largest).shape), *survey.nameOf(largest)}};
    }
    std::erase_if(groups, [](const auto& facts) { return facts.empty(); });
    return groups;
}

std::string_view typeTitleOf(const Array& array)
{
    return quantizationOf(array).empty() ? array.dtypeName() : quantizationOf(array);
}

std::string_view titleOf(LayerStatistic statistic)
{
    constexpr std::array<std::string_view, kLayerStatisticCount> kTitles{"Largest magnitude",
        "Standard deviation", "Magnitude of the mean", "L2 norm", "Largest over RMS", "Share of zeros",
        "Parameters"};
    return kTitles.at(static_cast<std::size_t>(statistic));
}

LayerGridPtr parameterGrid(const Survey& survey)
{
    std::vector<LayerGrid::Item> items;
    for (const auto id : readingOrder(survey)) {
        if (survey.nameOf(id) != nullptr && survey.facts[id].role == Role::Parameter) {
            items.push_back({*survey.nameOf(id), id});
        }
    }
    return layerGridOf(std::move(items));
}

LayerMapPtr statisticMap(const SurveyPtr& survey, const ScanResultsPtr& scan, LayerGridPtr grid,
    LayerStatistic statistic, LayerMap::Scaling scaling)
{
    using State = LayerReading::State;
    return layerMapOf(
        std::move(grid), std::string(titleOf(statistic)), scaling,
        [survey, scan, statistic](std::uint32_t item) -> LayerReading {
            const auto id = tensorIdAt(item);
            const auto& array = survey->checkpoint->array(id);
            if (statistic == LayerStatistic::Elements) {
                return {
                    array.shapeKnown ? State::Value : State::Unknown, static_cast<double>(array.elements)};
            }
            if (!scan || scan->isPending(id)) {
                return {State::Pending};
            }
            const auto& statistics = scan->statistics[id];
            if (statistics && statistics->nan + statistics->inf > 0) {
                return {State::NonFinite};
            }
            const double value =
                statistics && statistics->finite > 0 ? figureOfStatistics(*statistics, statistic) : NAN;
            return std::isfinite(value) ? LayerReading{State::Value, value} : LayerReading{State::Unknown};
        },
        [survey](std::uint32_t item) {
            const auto& array = survey->checkpoint->array(tensorIdAt(item));
            return fmt::format(
                "{} {}, {}", typeTitleOf(array), shapeText(array.shape), humanBytes(array.sizeBytes));
        });
}

LayerMapPtr updateMap(const SurveyPtr& survey, bool isByNorm, LayerMap::Scaling scaling)
{
    const auto adapter = adapterOf(*survey);
    if (!adapter || !adapter->obstacle.empty()) {
        return nullptr;
    }
    const auto updates = std::make_shared<std::unordered_map<std::uint32_t, AdapterUpdate>>();
    for (auto& update : updatesOf(*adapter)) {
        updates->emplace(update.tensor, std::move(update));
    }
    std::vector<LayerGrid::Item> items;
    for (const auto id : readingOrder(*survey)) {
        if (const auto found = updates->find(id); found != updates->end()) {
            items.push_back({found->second.name, id});
        }
    }
    return layerMapOf(
        layerGridOf(std::move(items)), isByNorm ? "Norm of the update" : "RMS of the update", scaling,
        [updates, isByNorm](std::uint32_t id) -> LayerReading {
            const auto size = isByNorm ? updates->at(id).norm : updates->at(id).rms;
            return {!size                  ? LayerReading::State::Unknown
                    : std::isfinite(*size) ? LayerReading::State::Value
                                           : LayerReading::State::NonFinite,
                size && std::isfinite(*size) ? *size : 0};
        },
        [updates](std::uint32_t id) {
            const auto& update = updates->at(id);
            return fmt::format("rank {}{}{}", update.rank, update.note.empty() ? "" : "; ", update.note);
        });
}

double Magnitudes::edge(std::size_t bin) const
{
    return std::pow(10, (firstBin + static_cast<double>(bin)) / kBinsInDecade);
}

Magnitudes magnitudesOf(const Survey& survey, const ScanResults& scan)
{
    static_assert(Magnitudes::kBinsInDecade == MagnitudeSample::kBinsInDecade);
    constexpr int kMostBins = 7 * Magnitudes::kBinsInDecade;
    std::vector<TensorId> tensors;
    Statistics whole;
    for (const auto id : survey.model().tensors) {
        if (isOwnParameter(survey, id) && scan.statistics[id]) {
            tensors.push_back(id);
            whole.add(*scan.statistics[id]);
        }
    }
    const double largest = whole.finite == 0 ? 0 : largestMagnitude(whole);
    if (largest == 0) {
        return {.caption = "No parameter is finite and other than zero."};
    }
    const auto total = whole.finite + whole.nan + whole.inf;
    auto [counts, sampled] = sampleMagnitudes(*survey.checkpoint, tensors);
    counts.emplace(MagnitudeSample::binOf(largest), 0);

    // A few huge values must not push the bulk into the first bin.
    const int commonest =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
    const int last = counts.rbegin()->first;
    Magnitudes result{std::max(
        counts.begin()->first, std::min(last - kMostBins + 1, commonest - 3 * Magnitudes::kBinsInDecade))};
    result.counts.resize(static_cast<std::size_t>(last - result.firstBin) + 1);
    for (const auto& [bin, count] : counts) {
        result.counts[static_cast<std::size_t>(std::max(bin - result.firstBin, 0))] += count;
    }
    constexpr double kFloat16Overflow = 65520;
    result.caption = fmt::format("Largest{} {}, {} float16.{}", whole.finite < total ? " finite" : "",
        shortNumber(largest, 3), largest < kFloat16Overflow ? "within" : "beyond",
        sampled < total ? " Bars: a sample." : "");
    return result;
}

Table magnitudeTable(const Magnitudes& magnitudes)
{
    std::vector<Datum::List> rows;
    for (std::size_t bin = 0; bin < magnitudes.counts.size(); ++bin) {
        rows.push_back(
            {bin == 0 ? 0 : magnitudes.edge(bin), magnitudes.edge(bin + 1), magnitudes.counts[bin]});
    }
    return tableOf("magnitudes", "Values by magnitude",
        {{"from", "From", Unit::Number}, {"to", "To", Unit::Number}, {"count", "Count", Unit::Count}},
        std::move(rows));
}

} // namespace ckptview
