#include "core/report/info_report.h"

#include "core/analysis/estimators.h"
#include "core/analysis/imports.h"
#include "core/io/text.h"
#include "core/report/adapter_report.h"
#include "core/report/architecture_report.h"
#include "core/report/graph_tables.h"
#include "core/report/training_tables.h"

#include <fmt/format.h>

namespace ckptview {
namespace {

double shareOf(std::uint64_t part, std::uint64_t whole)
{
    return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

Table tallyTable(std::string name, std::string title, const Heading& first, const std::vector<Tally>& tallies,
    std::uint64_t Tally::* measure, std::uint64_t whole)
{
    std::vector<Datum::List> rows;
    for (const auto& tally : tallies) {
        if (tally.tensors > 0) {
            rows.push_back(
                {tally.name, tally.tensors, tally.elements, tally.sizeBytes, shareOf(tally.*measure, whole)});
        }
    }
    return tableOf(std::move(name), std::move(title),
        {first, {"tensors", "Tensors", Unit::Count}, {"elements", "Elements", Unit::Count},
            {"bytes", "Size", Unit::Bytes}, {"share", "Share", Unit::Share}},
        std::move(rows));
}

Datum bitsPerWeight(const Tally& tally)
{
    return tally.elements == 0 ? Datum(Blank::Unknown) : Datum(8 * shareOf(tally.sizeBytes, tally.elements));
}

/// Over all schemes together, with their scales.
Fact quantizationFact(const Survey& survey)
{
    Tally whole;
    std::vector<std::string> schemes;
    for (const auto& tally : survey.quantization) {
        whole.elements += tally.elements;
        whole.sizeBytes += tally.sizeBytes;
        schemes.push_back(tally.name);
    }
    const auto bits = survey.decoded->decoding.isPartial ? std::nullopt : bitsPerWeight(whole).number();
    return {
        "Quantized", bits ? fmt::format("{:.3g} bits a weight", *bits) : "not decoded", listed(schemes, 2)};
}

Fact parametersFact(const Survey& survey)
{
    if (survey.checkpoint != survey.decoded
        && (!survey.quantization.empty() || survey.decoded->decoding.isPartial)) {
        return {"Stored elements", withCommas(survey.model().elements), "codes and scales, not parameters"};
    }
    if (survey.decoded->decoding.isPartial) {
        return {"Parameters", "unknown", "not all weights are decoded"};
    }
    return {"Parameters", withCommas(survey.totals.parameters),
        survey.totals.buffers == 0 ? "no buffers"
                                   : fmt::format("and {} in buffers", withCommas(survey.totals.buffers))};
}

Datum estimateOf(const std::optional<std::uint64_t>& bytes)
{
    return bytes ? Datum(*bytes) : Datum(Blank::Unknown);
}

Datum::Map fileJson(const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    const auto& model = survey.model();
    const auto& memory = survey.memory;
    Datum::List networks;
    for (const auto& network : survey.networks) {
        if (!network.tensors.empty()) {
            networks.emplace_back(Datum::Map{{"path", network.path}, {"tensors", network.tensors.size()},
                {"elements", network.elements}, {"ema", network.isEma}});
        }
    }
    Datum::Map json{
        {"file", checkpoint.path},
        {"format", checkpoint.format->name},
        {"file_bytes", checkpoint.sizeOnDiskBytes()},
        {"tensors", checkpoint.tensors.size()},
        {"model",
            Datum::Map{{"path", survey.hasModel() ? Datum(model.path) : Datum()}, {"prefix", model.prefix},
                {"tensors", model.tensors.size()}, {"elements", model.elements},
                {"parameters", survey.totals.parameters}, {"buffers", survey.totals.buffers},
                {"bytes", survey.totals.sizeBytes}}},
        {"networks", std::move(networks)},
        {"grouping", survey.grouping.method},
        {"memory",
            Datum::Map{{"inference_bytes", memory.inferenceBytes}, {"training_bytes", memory.trainingBytes},
                {"own_optimizer_bytes", memory.ownOptimizerBytes},
                {"mixed_precision_bytes", memory.mixedPrecisionBytes}}},
    };
    for (const auto& table : {roleTable(survey), dtypeTable(survey), quantizationTable(survey),
             groupTable(survey), crossCutTable(survey), importTable(survey), partTable(survey)}) {
        json.emplace_back(table.name, rowsAsList(table));
    }
    for (auto& field : trainingJson(survey.training)) {
        json.push_back(std::move(field));
    }
    for (const auto& table : graphTables(survey.checkpoint)) {
        json.emplace_back(table.name, table.name == "nodes" ? Datum(table.rows) : Datum(rowsAsList(table)));
    }
    const auto adapter = adapterShownBy(survey);
    json.emplace_back(
        "adapter", adapter && adapter->isLora ? Datum(rowAsMap(adapterTable(adapter), 0)) : Datum());
    json.emplace_back("adapter_note", textOrBlank(adapter ? adapterNote(*adapter) : ""));
    const auto architecture = architectureTable(survey);
    json.emplace_back("architecture", architecture.rows == 0 ? Datum() : Datum(rowAsMap(architecture, 0)));
    json.emplace_back("config", checkpoint.config() ? checkpoint.config().toDatum(10'000'000) : Datum());
    json.emplace_back("metadata", checkpoint.metadata);
    json.emplace_back("warnings", survey.warnings);
    return json;
}

} // namespace

std::vector<Fact> factsOf(const Survey& survey)
{
    const auto& checkpoint = *survey.checkpoint;
    const auto& training = survey.training;
    const auto& model = survey.model();
    std::vector<Fact> facts{{"On disk", humanBytes(checkpoint.sizeOnDiskBytes()),
        fmt::format("{}, {}", checkpoint.format->title, counted(checkpoint.tensors.size(), "tensor"))}};
    if (survey.hasModel()) {
        facts.insert(facts.begin(), parametersFact(survey));
        if (!survey.quantization.empty()) {
            facts.push_back(quantizationFact(survey));
        }
        if (!model.path.empty() || !model.prefix.empty()) {
            facts.push_back({"Model", model.path.empty() ? "the whole file" : model.path,
                model.prefix.empty() ? counted(model.tensors.size(), "tensor")
                                     : fmt::format("prefix \"{}\" stripped", model.prefix)});
        }
    }
    if (const auto estimator = estimatorClassOf(checkpoint); !estimator.empty()) {
        facts.push_back({"Estimator", std::string(estimator), "scikit-learn"});
    }
    if (const auto adapter = adapterShownBy(survey)) {
        std::ranges::move(adapterFacts(*adapter), std::back_inserter(facts));
    }
    const auto& epoch = training.epoch.value;
    const auto step = cellText(training.step.value, Unit::Count);
    if (!epoch.isBlank()) {
        facts.push_back({"Epoch", training.isFinished ? "finished" : cellText(epoch, Unit::Count),
            training.step.value.isBlank() ? "" : "step " + step});
    } else if (!training.step.value.isBlank()) {
        facts.push_back({"Step", step});
    }
    if (!training.optimizers.empty()) {
        std::vector<std::string> kinds;
        for (const auto& optimizer : training.optimizers) {
            kinds.push_back(optimizer.kind.empty() ? "unknown kind" : optimizer.kind);
        }
        if (std::ranges::count(kinds, kinds.front()) == std::ssize(kinds) && kinds.size() > 1) {
            kinds = {fmt::format("{} × {}", withCommas(kinds.size()), kinds.front())};
        }
        const auto rate = training.learningRate();
        facts.push_back({"Optimizer", listed(kinds, 2), rate ? fmt::format("lr {:.4g}", *rate) : ""});
    }
    if (training.scaler) {
        facts.push_back({"Loss scale", training.scaler->scaleText()});
    }
    return facts;
}

std::string tiedWeightsNote(const Survey& survey)
{
    std::uint64_t repeated = 0;
    for (const auto id : survey.model().tensors) {
        repeated += survey.facts[id].isRepeat ? survey.checkpoint->array(id).elements : 0;
    }
    return repeated == 0
        ? ""
        : fmt::format("Tied weights repeat {} in the groups and data types; everywhere else they count once.",
              counted(repeated, "element"));
}

Table groupTable(const Survey& survey)
{
    auto table = tallyTable("groups", fmt::format("Module groups, by {}", survey.grouping.method),
        {"name", "Group"}, survey.grouping.groups, &Tally::elements, survey.model().elements);
    table.emptyText = "This file holds no model weights.";
    return table;
}

Table crossCutTable(const Survey& survey)
{
    return tallyTable("cross_cuts", "Cross-cuts, which overlap the groups", {"name", "Cross-cut"},
        survey.grouping.crossCuts, &Tally::elements, survey.model().elements);
}

Table dtypeTable(const Survey& survey)
{
    return tallyTable("dtypes", "Data types of the model", {"dtype", "Type"}, survey.dtypes, &Tally::elements,
        survey.model().elements);
}

Table quantizationTable(const Survey& survey)
{
    std::vector<Datum::List> rows;
    for (const auto& tally : survey.quantization) {
        rows.push_back(
            {tally.name, tally.tensors, tally.elements == 0 ? Datum(Blank::Unknown) : Datum(tally.elements),
                tally.sizeBytes, bitsPerWeight(tally)});
    }
    return tableOf("quantization", "Quantized weights",
        {{"scheme", "Scheme"}, {"tensors", "Weights", Unit::Count}, {"elements", "Elements", Unit::Count},
            {"bytes", "Size", Unit::Bytes}, {"bits_per_weight", "Bits a weight", Unit::Number}},
        std::move(rows));
}

Table roleTable(const Survey& survey)
{
    std::uint64_t total = 0;
    for (const auto& role : survey.roles) {
        total += role.sizeBytes;
    }
    return tallyTable("roles", "Bytes by role", {"role", "Role"}, survey.roles, &Tally::sizeBytes, total);
}

Table memoryTable(const Survey& survey)
{
    const auto& memory = survey.memory;
    std::vector<Datum::List> rows;
    if (survey.hasModel() && !estimatorClassOf(*survey.checkpoint).empty()) {
        rows = {{"Inference", memory.inferenceBytes, "its arrays, as stored"}};
    } else if (survey.hasModel() && survey.trace.empty()) {
        rows = {{"Inference", memory.inferenceBytes, "weights and buffers, as stored"},
            {"Training with Adam", estimateOf(memory.trainingBytes), "adds gradients and two moments"}};
        if (const auto of = architectureOf(survey); of && of->kvCacheBytesPerToken && of->context) {
            rows.insert(rows.begin() + 1,
                {fmt::format("Inference, {} cached", counted(*of->context, "token")),
                    memory.inferenceBytes + *of->kvCacheBytesPerToken * *of->context,
                    "adds a full cache, at 2 bytes a value"});
        }
        if (memory.ownOptimizerBytes) {
            rows.push_back({"Training with this file's optimizer", *memory.ownOptimizerBytes,
                "adds gradients and its saved state"});
        }
        rows.push_back({"Mixed precision with Adam", estimateOf(memory.mixedPrecisionBytes),
            "18 bytes a parameter, with a 16-bit copy"});
    }
    const auto adapter = adapterOf(survey);
    auto table = tableOf("memory",
        adapter && !adapter->holdsBase ? "Memory, without base or activations"
                                       : "Memory, without activations",
        {{"use", "For"}, {"bytes", "Memory", Unit::Bytes}, {"basis", "Counts", Unit::Text, Shown::Nowhere}},
        std::move(rows));
    table.emptyText = "There is no model to estimate it for.";
    table.columns[0].tooltip = table.columns[1].tooltip = [basis = table.columns[2].cell](
                                                              std::size_t row) { return basis(row).text(); };
    return table;
}

Table metadataTable(const Survey& survey)
{
    std::vector<Datum::List> rows;
    for (const auto& [key, value] : survey.checkpoint->metadata) {
        if (key != "records" || survey.trace.empty()) {
            rows.push_back({key, value});
        }
    }
    return tableOf("metadata", "Metadata", {{"key", "Key"}, {"value", "Value"}}, std::move(rows));
}

Table importTable(const Survey& survey)
{
    std::vector<Datum::List> rows;
    for (const auto& import : survey.checkpoint->imports) {
        const auto verdict = judgeImport(import);
        rows.push_back({import.spelling(), import.isCalled ? "called" : "referred to",
            verdict == ImportVerdict::RunsCode     ? "runs code"
                : verdict == ImportVerdict::Custom ? "not known to us"
                                                   : "rebuilds data"});
    }
    return tableOf("imports", "What Python would import",
        {{"name", "Name"}, {"use", "Use"}, {"verdict", "Verdict"}}, std::move(rows));
}

Table partTable(const Survey& survey)
{
    std::vector<Datum::List> rows;
    for (const auto& part : survey.checkpoint->parts) {
        rows.push_back({part.name, nameOf(part.role), part.version.sizeBytes, textOrBlank(part.note)});
    }
    return tableOf("parts", "Files",
        {{"file", "File"}, {"role", "Role"}, {"bytes", "Size", Unit::Bytes}, {"note", "Note"}},
        std::move(rows));
}

Table sizeTable(const std::vector<SurveyPtr>& surveys)
{
    std::vector<Datum::List> rows;
    for (const auto& survey : surveys) {
        const auto first = surveys.front()->model().elements;
        rows.push_back({survey->checkpoint->path, survey->checkpoint->format->title,
            survey->decoded->decoding.isPartial ? Datum(Blank::Unknown) : Datum(survey->totals.parameters),
            survey->totals.buffers, survey->model().elements,
            first == 0 ? Datum(Blank::NotApplicable) : Datum(shareOf(survey->model().elements, first)),
            survey->checkpoint->sizeOnDiskBytes(), survey->memory.inferenceBytes,
            estimateOf(survey->memory.trainingBytes)});
    }
    auto table = tableOf("files", "Sizes side by side",
        {{"file", "File"}, {"format", "Format"}, {"parameters", "Parameters", Unit::Count},
            {"buffers", "Buffers", Unit::Count}, {"elements", "Elements", Unit::Count},
            {"times_first", "Times the first", Unit::Number}, {"file_bytes", "On disk", Unit::Bytes},
            {"inference_bytes", "Inference", Unit::Bytes},
            {"training_bytes", "Training with Adam", Unit::Bytes}},
        std::move(rows));
    table.emptyText = "No file is open.";
    return table;
}

Report infoReport(const SurveyPtr& survey, bool isWhole)
{
    Report report{survey->checkpoint->path, factsOf(*survey), {},
        {roleTable(*survey), groupTable(*survey), crossCutTable(*survey), dtypeTable(*survey),
            quantizationTable(*survey), memoryTable(*survey), paramGroupTable(survey->training),
            schedulerTable(survey->training), scalerTable(survey->training), progressTable(survey->training),
            metadataTable(*survey)}};
    if (const auto architecture = architectureOf(*survey)) {
        std::ranges::move(architectureFacts(*architecture), std::back_inserter(report.facts));
    }
    constexpr std::size_t kMostPartsInSummary = 40;
    if (const auto parts = survey->checkpoint->parts.size();
        isWhole || (parts > 1 && parts <= kMostPartsInSummary)) {
        report.tables.push_back(partTable(*survey));
    }
    const auto adapter = adapterShownBy(*survey);
    if (isWhole) {
        report.tables.insert(
            report.tables.end(), {architectureTable(*survey), importTable(*survey), slotTable(survey)});
    }
    if (isWhole && adapter) {
        report.tables.insert(report.tables.end(), {adapterTable(adapter), updateTable(adapter)});
    }
    if (auto note = adapter ? adapterNote(*adapter) : ""; !note.empty()) {
        report.paragraphs.push_back(std::move(note));
    }
    if (auto note = tiedWeightsNote(*survey); !note.empty()) {
        report.paragraphs.push_back(std::move(note));
    }
    for (auto& table : graphTables(survey->checkpoint)) {
        if (isWhole || table.name != "nodes") {
            report.tables.push_back(std::move(table));
        }
    }
    for (const auto& warning : survey->warnings) {
        report.paragraphs.push_back("Warning: " + warning);
    }
    return report;
}

Datum::Map infoJson(const std::vector<SurveyPtr>& surveys)
{
    Datum::List files;
    for (const auto& survey : surveys) {
        files.emplace_back(fileJson(*survey));
    }
    const bool hasRatio = surveys.size() == 2 && surveys[1]->model().elements > 0;
    return {{"files", std::move(files)},
        {"ratio",
            hasRatio ? Datum(shareOf(surveys[0]->model().elements, surveys[1]->model().elements)) : Datum()}};
}

} // namespace ckptview
