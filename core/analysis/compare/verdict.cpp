#include "core/analysis/compare/verdict.h"

#include "core/analysis/adapter_merge.h"
#include "core/analysis/compare/exceptions.h"
#include "core/analysis/compare/merge_proof.h"
#include "core/analysis/trees.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>

namespace ckptview {
namespace {

const TraceRecord& recordOf(const Diff& diff, std::size_t row)
{
    const auto& survey = *diff.plan->a;
    return survey.trace[survey.facts[diff.plan->pairs[row].a].modelIndex];
}

std::string layerTitle(const TraceRecord& record)
{
    return fmt::format("{}{}", record.layer.empty() ? "the model" : record.layer,
        record.layerClass.empty() ? "" : " (" + record.layerClass + ")");
}

std::string traceVerdict(const Diff& diff)
{
    const auto counts = diff.counts();
    const auto unpaired = counts[static_cast<std::size_t>(Status::OnlyA)]
        + counts[static_cast<std::size_t>(Status::OnlyB)]
        + counts[static_cast<std::size_t>(Status::Unreadable)];
    const auto first = diff.firstDivergent();
    if (!first && unpaired == diff.rows.size()) {
        return "The traces have no record in common; a name mapping can pair their layers.";
    }
    if (!first) {
        return fmt::format("The traces agree on all {} that they share{}.",
            counted(diff.rows.size() - unpaired, "record"),
            unpaired == 0 ? "" : fmt::format("; {} could not be compared", withCommas(unpaired)));
    }
    if (diff.plan->a->facts[diff.plan->pairs[*first].a].modelIndex == kNoTensor) {
        return fmt::format("The traces first differ at {}.", diff.plan->pairs[*first].name);
    }

    const auto& record = recordOf(diff, *first);
    if (!record.isActivation()) {
        return fmt::format(
            "The {} {} differs, so the weights were not carried over whole.", record.kind, record.name);
    }
    std::optional<std::size_t> before;
    for (auto row = *first; row-- > 0 && !before;) {
        if (diff.plan->isComparable(row) && recordOf(diff, row).isActivation()
            && (recordOf(diff, row).layer != record.layer || recordOf(diff, row).kind != record.kind)) {
            before = row;
        }
    }
    if (!before) {
        return fmt::format(
            "The traces differ from their first record, {}: the models were not given the same input.",
            record.name);
    }
    const auto& previous = recordOf(diff, *before);
    if (record.kind == "output" && previous.layer == record.layer) {
        return fmt::format("The first divergent layer is {}: its input agrees, and its output does not.",
            layerTitle(record));
    }
    return fmt::format(
        "The fault lies between {} and {}: the {} of the first agrees, and the {} of the second does not.",
        layerTitle(previous), layerTitle(record), previous.kind, record.kind);
}

/// Where the changes are: the modules whose weights moved, and those where only statistics did.
std::string whereChanged(const Diff& diff)
{
    if (const auto error = quantizingError(diff); !error.empty()) {
        return "; " + error;
    }
    const auto& plan = *diff.plan;
    const auto depth = naturalDepth(plan.a->model().names);
    struct Moves {
        bool weights = false;
        bool statistics = false;
        bool hasWeights = false;
        bool areIdentical = true;
    };
    std::map<std::string, Moves, decltype(&naturalLess)> modules(&naturalLess);
    for (std::size_t row = 0; row < diff.rows.size(); ++row) {
        const auto* name = plan.pairs[row].a == kNoTensor ? nullptr : plan.a->nameOf(plan.pairs[row].a);
        if (name == nullptr) {
            continue;
        }
        auto& moves = modules[std::string(modulePrefix(*name, depth))];
        const bool isStatistic = isRunningStatistic(*name)
            || (plan.a->facts[plan.pairs[row].a].role == Role::Buffer
                && isOneOf(lastPart(*name, '.'), {"mean", "var"}));
        const auto status = diff.rows[row].status;
        (isStatistic ? moves.statistics : moves.weights) |= status == Status::Changed;
        moves.hasWeights |= !isStatistic;
        moves.areIdentical &= isStatistic || status == Status::Identical;
    }
    std::vector<std::string> moved;
    std::vector<std::string> drifted;
    std::vector<std::string> still;
    for (const auto& [name, moves] : modules) {
        if (moves.weights) {
            moved.push_back(name);
        } else if (moves.hasWeights && moves.areIdentical) {
            (moves.statistics ? drifted : still).push_back(name);
        }
    }
    const auto counts = diff.counts();
    const auto news = outstandingChange(diff);
    // Where most of the model stood still, what did is no exception.
    auto exceptions = counts[static_cast<std::size_t>(Status::Changed)]
            >= counts[static_cast<std::size_t>(Status::Identical)]
        ? stillParameters(diff)
        : std::vector<std::string>();
    std::string text;
    if (!exceptions.empty()) {
        exceptions.insert(exceptions.end(), still.begin(), still.end());
        still.clear();
        text = fmt::format("; {} {} identical", listed(exceptions, 4), exceptions.size() == 1 ? "is" : "are");
    } else if (modules.size() > 1 && moved.size() == modules.size()) {
        text = ", in every module";
    } else if (modules.size() > 1 && !moved.empty()) {
        text = fmt::format("; the weights that moved are all under {}", listed(moved, 5));
    }
    if (!drifted.empty()) {
        text += fmt::format(
            "; in {} the weights are identical but the running statistics moved", listed(drifted, 5));
    }
    if (!still.empty() && !moved.empty()) {
        text += fmt::format("; {} {} identical", listed(still), still.size() == 1 ? "is" : "are");
    }
    return news.starts_with("only ") ? ": " + news + (drifted.empty() ? "" : text)
                                     : text + (news.empty() ? "" : "; " + news);
}

std::string usualVerdict(const Diff& diff)
{
    const auto counts = diff.counts();
    const auto count = [&](Status status) { return counts[static_cast<std::size_t>(status)]; };
    const auto total = diff.rows.size();
    if (count(Status::Pending) > 0) {
        return fmt::format("Compared {} of {} so far, and {} changed.",
            withCommas(total - count(Status::Pending)), counted(total, "tensor"),
            withCommas(count(Status::Changed)));
    }
    if (diff.plan->isOfTraces()) {
        return traceVerdict(diff);
    }
    if (total == 0) {
        return "Neither file holds a tensor.";
    }
    if (count(Status::Identical) == total) {
        return total == 1 ? "The one tensor is identical."
                          : fmt::format("All {} are identical.", counted(total, "tensor"));
    }

    std::vector<std::string> parts;
    if (count(Status::Changed) > 0) {
        parts.push_back(fmt::format("{} of {} changed{}", withCommas(count(Status::Changed)),
            counted(total, "tensor"), whereChanged(diff)));
    } else if (count(Status::OnlyA) + count(Status::OnlyB) == total) {
        parts.emplace_back("No names pair");
    } else {
        parts.push_back(fmt::format("{}{} identical",
            diff.hasDifferences() ? "" : "No real change: ", counted(count(Status::Identical), "tensor")));
    }
    if (const auto broken = std::ranges::count_if(diff.rows,
            [](const PairResult& row) { return row.nonFiniteA && row.nonFiniteB > row.nonFiniteA; });
        broken > 0) {
        parts.push_back(
            fmt::format("{} gained NaN or infinity", withCommas(static_cast<std::uint64_t>(broken))));
    }
    for (const auto& [status, words] : {std::pair(Status::Rounded, "only rounded to another dtype"),
             std::pair(Status::Close, "within the tolerances"),
             std::pair(Status::OtherShape, "of another shape"), std::pair(Status::OnlyA, "only in A"),
             std::pair(Status::OnlyB, "only in B"), std::pair(Status::Unreadable, "not readable")}) {
        if (count(status) > 0) {
            parts.push_back(fmt::format("{} {}", withCommas(count(status)), words));
        }
    }
    return joined(parts, "; ") + ".";
}

} // namespace

std::string verdictOf(const Diff& diff)
{
    auto verdict = withMergeVerdict(diff, usualVerdict(diff));
    std::size_t paired = 0;
    std::size_t unpaired = 0;
    for (std::size_t row = 0; row < diff.rows.size(); ++row) {
        paired += diff.plan->pairs[row].reordering && diff.rows[row].hint != Hint::None ? 1 : 0;
        unpaired += diff.rows[row].status == Status::OnlyA && diff.rows[row].hint == Hint::Reordered ? 1 : 0;
    }
    if (const auto count = paired + unpaired; count > 0) {
        verdict += fmt::format(" {} equal once {} axes are reordered{}.",
            counted(count, "kernel") + (count == 1 ? " is" : " are"), count == 1 ? "its" : "their",
            unpaired == 0 ? "" : fmt::format(", {} under another name", withCommas(unpaired)));
    }
    return verdict;
}

std::string loadStateDictAdvice(const Diff& diff)
{
    const auto& plan = *diff.plan;
    if (plan.isOfTraces() || !plan.a->hasModel() || !plan.b->hasModel()) {
        return {};
    }
    if (isTree(*plan.a->checkpoint) && isTree(*plan.b->checkpoint)) {
        return {};
    }
    if (isTree(*plan.a->checkpoint) || isTree(*plan.b->checkpoint)) {
        return fmt::format(
            "{} has another framework's names and layout, which load_state_dict does not take.",
            isTree(*plan.a->checkpoint) ? "A" : "B");
    }
    if (std::ranges::any_of(
            plan.pairs, [](const DiffPlan::Pair& pair) { return pair.reordering.has_value(); })) {
        return "One side has another framework's names and layout, which load_state_dict does not take.";
    }
    // The names that were paired are not the keys that such a file holds.
    for (const auto& [side, survey] : {std::pair("B", plan.b), std::pair("A", plan.a)}) {
        if (mergedAdapterOf(*survey->checkpoint)) {
            return fmt::format(
                "{} is compared with its adapter merged in; load_state_dict needs it converted first.", side);
        }
        if (survey->hasTwoViews() && survey->checkpoint == survey->decoded) {
            return fmt::format(
                "{} is compared as decoded; a plain model's load_state_dict needs it converted first.", side);
        }
    }
    if (plan.a->checkpoint->metadataValue("general.architecture").isBlank()
        != plan.b->checkpoint->metadataValue("general.architecture").isBlank()) {
        return "One side has GGUF's names and layout, which load_state_dict does not take.";
    }
    std::vector<std::string> missing;
    std::vector<std::string> unexpected;
    std::vector<std::string> mismatched;
    std::vector<std::string> respelt;
    for (std::size_t row = 0; row < diff.rows.size(); ++row) {
        const auto& pair = plan.pairs[row];
        const auto* inA = pair.a == kNoTensor ? nullptr : plan.a->nameOf(pair.a);
        const auto* inB = pair.b == kNoTensor ? nullptr : plan.b->nameOf(pair.b);
        const auto keyA = inA == nullptr ? "" : plan.a->model().prefix + *inA;
        const auto keyB = inB == nullptr ? "" : plan.b->model().prefix + *inB;
        if (inA != nullptr && inB == nullptr) {
            missing.push_back(keyA);
        } else if (inA == nullptr && inB != nullptr) {
            unexpected.push_back(keyB);
        } else if (inA != nullptr) {
            if (keyA != keyB) {
                respelt.push_back(fmt::format("{} for {}", keyB, keyA));
            }
            if (plan.arrayA(row)->shape != plan.arrayB(row)->shape) {
                mismatched.push_back(fmt::format("{}: {} for {}", keyA, shapeText(plan.arrayB(row)->shape),
                    shapeText(plan.arrayA(row)->shape)));
            }
        }
    }
    std::vector<std::string> complaints;
    for (const auto& [keys, noun] : {std::pair(&missing, "missing key"),
             std::pair(&unexpected, "unexpected key"), std::pair(&mismatched, "mismatched size")}) {
        if (!keys->empty()) {
            complaints.push_back(fmt::format("{} ({})", counted(keys->size(), noun), listed(*keys, 2)));
        }
    }
    if (complaints.empty() && respelt.empty()) {
        return "load_state_dict would accept B's keys and shapes for A's model.";
    }
    auto spelling = fmt::format("B spells {} differently ({}), and load_state_dict would call each "
                                "both missing and unexpected until it is renamed.",
        counted(respelt.size(), "key"), listed(respelt, 1));
    if (complaints.empty()) {
        return spelling;
    }
    return fmt::format("Loading B into A's model, load_state_dict would report {}.{}",
        joined(complaints, ", "), respelt.empty() ? "" : " " + spelling);
}

} // namespace ckptview
