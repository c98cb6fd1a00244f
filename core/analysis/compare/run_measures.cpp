#include "core/analysis/compare/run_measures.h"

#include "core/analysis/compare/diff.h"
#include "core/analysis/findings.h"
#include "core/formats/json.h"
#include "core/io/error.h"
#include "core/io/output_file.h"
#include "core/io/text.h"
#include "core/io/file_source.h"

#include <fmt/format.h>

#include <unordered_map>
#include <unordered_set>

namespace ckptview {
namespace {

/// Raise it when the measures change their meaning; older entries are then measured again.
constexpr int kMeasuresVersion = 1;

/// As many modules as a heat map can show.
unsigned heatMapDepth(const std::vector<std::string>& names)
{
    constexpr std::size_t kMostModules = 48;
    constexpr unsigned kDeepest = 8;
    auto depth = naturalDepth(names);
    for (; depth < kDeepest; ++depth) {
        std::unordered_set<std::string_view> now;
        std::unordered_set<std::string_view> deeper;
        for (const auto& name : names) {
            now.insert(modulePrefix(name, depth));
            deeper.insert(modulePrefix(name, depth + 1));
        }
        // A few rows say too little, so a model of 80 blocks gets them all.
        if (deeper.size() > (now.size() < 8 ? 4 * kMostModules : kMostModules)) {
            break;
        }
    }
    return depth;
}

std::vector<std::string> errorSentences(const Survey& survey, const ScanResults& scan)
{
    const auto findings = findingsOf(survey, &scan);
    std::vector<std::string> sentences;
    for (auto first = findings.begin(); first != findings.end() && first->severity() == Severity::Error;) {
        const auto end = std::ranges::upper_bound(findings, first->code, {}, &Finding::code);
        sentences.push_back(end - first == 1 || first->tensor == kNoTensor
                ? first->seen
                : fmt::format("{} {}.", withCommas(static_cast<std::uint64_t>(end - first)),
                      kindOf(first->code).many));
        first = end;
    }
    return sentences;
}

RunMeasures measure(const SurveyPtr& current, const SurveyPtr& earlier)
{
    Scan scan(current->checkpoint, {.verifyChecksums = true});
    scan.run();
    const auto scanned = scan.results();
    RunMeasures measures{.errors = errorSentences(*current, *scanned)};

    const auto depth = heatMapDepth(current->model().names);
    std::unordered_map<std::string_view, std::size_t> indexOf;
    const auto moduleOf = [&](std::string_view name) -> WeightSums& {
        const auto [found, isNew] = indexOf.emplace(modulePrefix(name, depth), measures.modules.size());
        if (isNew) {
            measures.modules.push_back({std::string(found->first)});
        }
        return measures.modules[found->second];
    };
    const auto isCounted = [&](TensorId id) {
        return current->facts[id].role == Role::Parameter && !current->facts[id].isRepeat;
    };
    for (TensorId id{}; id < current->checkpoint->tensorCount(); ++id) {
        const auto& facts = current->facts[id];
        const auto& statistics = scanned->statistics[id];
        if (!statistics || facts.isRepeat) {
            continue;
        }
        const auto faults = nonFiniteFaults(facts, *statistics);
        measures.whole.nonFinite += faults;
        const auto owner =
            facts.slot != nullptr && facts.slot->parameter != kNoTensor ? facts.slot->parameter : id;
        if (const auto* name = current->nameOf(owner); name != nullptr && (isCounted(id) || faults > 0)) {
            auto& module = moduleOf(*name);
            module.nonFinite += faults;
            module.squares += isCounted(id) ? static_cast<double>(statistics->sumOfSquares()) : 0;
        }
    }

    if (earlier) {
        Comparison comparison(earlier, current, {});
        comparison.run();
        const auto diff = comparison.results();
        for (std::size_t row = 0; row < diff->rows.size(); ++row) {
            const auto id = diff->plan->pairs[row].b;
            if (const auto& difference = diff->rows[row].difference; difference && isCounted(id)) {
                auto& module = moduleOf(*current->nameOf(id));
                module.earlierSquares += static_cast<double>(difference->squaresA);
                module.squaredGaps += static_cast<double>(difference->squaredGaps);
            }
        }
    }
    for (const auto& module : measures.modules) {
        measures.whole.squares += module.squares;
        measures.whole.earlierSquares += module.earlierSquares;
        measures.whole.squaredGaps += module.squaredGaps;
    }
    return measures;
}

std::string versionOf(const SurveyPtr& survey)
{
    if (!survey) {
        return {};
    }
    auto text = survey->model().path;
    for (const auto& file : survey->checkpoint->files()) {
        text += fmt::format(
            "|{} {} {}", absolutePath(file->path()), file->size(), file->identity().modifiedNanoseconds);
    }
    return validUtf8(text);
}

std::optional<RunMeasures> loadMeasures(const std::string& path, const std::string& key)
{
    try {
        const JsonDocument document(FileSource::open(path)->whole());
        const auto root = document.root();
        if (root["version"].integer() != kMeasuresVersion || root["key"].text() != key) {
            return std::nullopt;
        }
        const auto sumsOf = [](Value list) {
            if (!list.at(1).number() || !list.at(2).number() || !list.at(3).number()) {
                throw FormatError("a sum is not a number");
            }
            return WeightSums{list.at(0).text(), list.at(1).number().value_or(0),
                list.at(2).number().value_or(0), list.at(3).number().value_or(0),
                list.at(4).asCount("a count")};
        };
        RunMeasures measures{sumsOf(root["whole"])};
        for (const auto module : root["modules"].list()) {
            measures.modules.push_back(sumsOf(module));
        }
        for (const auto error : root["errors"].list()) {
            measures.errors.push_back(error.text());
        }
        return measures;
    } catch (const Error&) {
        return std::nullopt;
    }
}

void saveMeasures(const std::string& path, const std::string& key, const RunMeasures& measures)
{
    const auto listOf = [](const WeightSums& sums) {
        return Datum::List{sums.module, sums.squares, sums.earlierSquares, sums.squaredGaps, sums.nonFinite};
    };
    Datum::List modules;
    for (const auto& module : measures.modules) {
        modules.emplace_back(listOf(module));
    }
    try {
        makeFolders(folderOf(path));
        writeFile(path,
            toJson(Datum::Map{{"version", kMeasuresVersion}, {"key", key}, {"whole", listOf(measures.whole)},
                {"modules", modules}, {"errors", measures.errors}}));
    } catch (const Error&) {
        // Ignored: a cache that cannot be written only costs time.
    }
}

} // namespace

RunMeasures measuresOf(const SurveyPtr& current, const SurveyPtr& earlier, const std::string& cacheFolder)
{
    if (cacheFolder.empty()) {
        return measure(current, earlier);
    }
    const auto key = CKPTVIEW_VERSION " " + versionOf(current) + " after " + versionOf(earlier);
    const auto path = joinPath(cacheFolder,
        fmt::format("runs/{:016x}.json", std::hash<std::string>()(absolutePath(current->checkpoint->path))));
    if (auto cached = loadMeasures(path, key)) {
        return *cached;
    }
    auto measures = measure(current, earlier);
    saveMeasures(path, key, measures);
    return measures;
}

} // namespace ckptview
