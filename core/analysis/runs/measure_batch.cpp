#include "core/analysis/runs/measure_batch.h"

#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/numerics/series.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>

namespace ckptview {

namespace {

struct NetworkTensor {
    TensorId id;
    const Network* network;
    const std::string* name;
    /// Where its link is.
    std::size_t series = 0;
    std::size_t link = 0;
};

/// The model's first. Each stored tensor stands once.
std::vector<NetworkTensor> networkTensorsOf(const Survey& survey)
{
    std::vector<NetworkTensor> tensors;
    std::vector<bool> isTaken(survey.facts.size());
    const auto take = [&](const Network& network) {
        for (std::size_t i = 0; i < network.tensors.size(); ++i) {
            if (const auto id = network.tensors[i]; !isTaken[id] && !survey.facts[id].isRepeat
                && survey.checkpoint->array(id).absence() == nullptr) {
                isTaken[id] = true;
                tensors.push_back({id, &network, &network.names[i]});
            }
        }
    };
    take(survey.model());
    std::ranges::for_each(survey.networks, take);
    return tensors;
}

double resolutionOf(const Array& array)
{
    // A matrix has values near zero, which any dtype resolves finely.
    if (array.shape.size() > 1 || array.dtype == DType::Float32 || array.dtype == DType::Float64) {
        return 0x1p-23;
    }
    return array.dtype == DType::Float16 ? 0x1p-10 : 0x1p-7;
}

void addFindings(const Survey& survey, const ScanResults& scan, RunMeasures& measures)
{
    const auto findings = findingsOf(survey, &scan);
    for (auto first = findings.begin(); first != findings.end() && first->severity() == Severity::Error;) {
        const auto end = std::ranges::upper_bound(findings, first->code, {}, &Finding::code);
        measures.errors.push_back(end - first == 1 || first->tensor == kNoTensor
                ? first->seen
                : fmt::format("{} {}.", withCommas(static_cast<std::uint64_t>(end - first)),
                      kindOf(first->code).many));
        if (measures.damage.empty() && first->code < FindingCode::NonFinite) {
            measures.damage = measures.errors.back();
        }
        first = end;
    }
    for (const auto& [id, rows] : scan.faintRows) {
        measures.deadUnits.emplace_back(survey.facts[id].slot->name, rows);
    }
}

/// The scan has read the step counters already.
void addOptimizerSteps(const Survey& survey, const ScanResults& scan, RunMeasures& measures)
{
    for (const auto& optimizer : survey.training.optimizers) {
        double highest = optimizer.step.number().value_or(NAN);
        for (const auto& group : optimizer.groups) {
            for (const auto& slot : group.slots) {
                highest = std::fmax(highest, slot.step.number().value_or(NAN));
                for (const auto id : slot.stateTensors) {
                    if (const auto& statistics = scan.statistics[id]; statistics && statistics->finite == 1
                        && &survey.checkpoint->array(id) == slot.step.array()) {
                        highest = std::fmax(highest, statistics->max);
                    }
                }
            }
        }
        measures.optimizerSteps.push_back(highest);
    }
}

void addNonFinite(const Survey& survey, const ScanResults& scan,
    std::unordered_map<TensorId, std::size_t>& rowOf, RunMeasures& measures)
{
    for (TensorId id{}; id < survey.checkpoint->tensorCount(); ++id) {
        const auto& facts = survey.facts[id];
        const auto& statistics = scan.statistics[id];
        const auto faults = statistics && !facts.isRepeat ? nonFiniteFaults(facts, *statistics) : 0;
        measures.whole.nonFinite += faults;
        const auto owner =
            facts.slot != nullptr && facts.slot->parameter != kNoTensor ? facts.slot->parameter : id;
        if (const auto* name = survey.nameOf(owner); name != nullptr && faults > 0) {
            if (rowOf.emplace(owner, measures.tensors.size()).second) {
                measures.tensors.push_back({.name = *name, .isParameter = false});
            }
            measures.tensors[rowOf[owner]].sums.nonFinite += faults;
        }
    }
}

RunMeasures finishMeasures(
    const Survey& survey, const std::vector<NetworkTensor>& tensors, const std::vector<Series>& series)
{
    std::vector<bool> isRead(survey.facts.size());
    for (const auto& tensor : tensors) {
        isRead[tensor.id] = true;
    }
    auto options = checkingOptions(survey);
    options.wants = [&](TensorId id) {
        const auto first = survey.checkpoint->tensors[id].tiedTo;
        return !isRead[id] && (first == kNoTensor || !isRead[first]);
    };
    Scan scan(survey.checkpoint, options);

    RunMeasures measures;
    std::unordered_map<TensorId, std::size_t> rowOf;
    for (const auto& [id, network, name, at, index] : tensors) {
        const auto& link = series[at][index];
        scan.adopt(
            id, link.statistics, link.failure, link.isVerbatim ? link.ranges : std::vector<CheckedRange>());
        const bool isModel = network == &survey.model();
        if (isModel) {
            // A sum, so that the order of the tensors does not matter.
            auto text = withoutWrappers(*name);
            for (const auto& range : link.ranges) {
                text += fmt::format(" {}", range.crc);
            }
            measures.digest += std::hash<std::string>()(text);
        }
        // A layer that is frozen halfway must be seen to stop, not to vanish.
        const bool isWeight = survey.facts[id].part == Role::Parameter
            || survey.checkpoint->array(id).declared == Declared::Frozen;
        if (!isWeight || !link.failure.empty()) {
            continue;
        }
        if (link.change) {
            auto& moved = network->isEma ? measures.averageMoved : measures.weightsMoved;
            moved = moved.value_or(false) || !link.change->isEqual;
        }
        if (isModel) {
            auto sums = link.change ? sumsOf(*link.change) : WeightSums();
            sums.squares = static_cast<double>(link.statistics.sumOfSquares());
            measures.whole.add(sums);
            rowOf[id] = measures.tensors.size();
            measures.tensors.push_back({*name, sums, true, link.change.has_value(),
                link.array->shape.size() > 1, resolutionOf(*link.array)});
        }
    }
    scan.run();
    const auto scanned = scan.results();
    addNonFinite(survey, *scanned, rowOf, measures);
    addFindings(survey, *scanned, measures);
    addOptimizerSteps(survey, *scanned, measures);
    return measures;
}

} // namespace

WeightSums sumsOf(const Difference& difference)
{
    return {.earlierSquares = static_cast<double>(difference.squaresA),
        .laterSquares = static_cast<double>(difference.squaresB),
        .products = static_cast<double>(difference.products),
        .squaredGaps = static_cast<double>(difference.squaredGaps)};
}

std::vector<RunMeasures> measureBatch(const SurveyPtr& earlier, const std::vector<SurveyPtr>& surveys)
{
    auto all = surveys;
    if (earlier) {
        all.insert(all.begin(), earlier);
    }
    std::vector<Series> series;
    std::vector<std::vector<NetworkTensor>> tensors;
    std::unordered_map<std::string, std::size_t> before;
    for (const auto& survey : all) {
        std::unordered_map<std::string, std::size_t> now;
        for (auto& tensor : tensors.emplace_back(networkTensorsOf(*survey))) {
            const auto& array = survey->checkpoint->array(tensor.id);
            auto key = (tensor.network == &survey->model() ? "" : tensor.network->path + "/")
                + ("/" + withoutWrappers(*tensor.name));
            const auto found = before.extract(key);
            tensor.series = found && series[found.mapped()].back().array->shape == array.shape
                ? found.mapped()
                : series.size();
            series.resize(std::max(series.size(), tensor.series + 1));
            tensor.link = series[tensor.series].size();
            const auto& checksums = survey->checkpoint->checksums;
            series[tensor.series].push_back(
                {&array, survey == earlier, checksums.empty() ? CrcKind::Crc32 : checksums.front().kind});
            now.emplace(std::move(key), tensor.series);
        }
        before = std::move(now);
    }
    readSeries(series, [&] {
        for (const auto& survey : all) {
            survey->checkpoint->verifyUnchanged();
        }
    });

    std::vector<RunMeasures> measures;
    for (auto i = all.size() - surveys.size(); i < all.size(); ++i) {
        measures.push_back(finishMeasures(*all[i], tensors[i], series));
    }
    return measures;
}

} // namespace ckptview
