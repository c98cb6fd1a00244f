#include "core/report/conversion_report.h"

#include "core/formats/format_table.h"
#include "core/io/text.h"

#include <fmt/format.h>

namespace ckptview {

Table planTable(const std::shared_ptr<const Plan>& plan)
{
    Table table{"tensors", "Tensors", plan->tensors.size()};
    const auto output = [plan](std::size_t row) -> const OutputTensor& { return plan->tensors[row]; };
    const auto source = [plan](std::size_t row) -> const Tensor& {
        return plan->survey->checkpoint->tensors[plan->tensors[row].source];
    };
    table.add(
        "path", "In the input", Unit::Text, [source](std::size_t row) { return Datum(source(row).path); });
    table.add(
        "name", "Written as", Unit::Text, [output](std::size_t row) { return Datum(output(row).name); });
    auto& guess = table.add(
        "guess", "Guess", Unit::Text, [output](std::size_t row) { return Datum(output(row).isGuess); });
    guess.display = [output](std::size_t row) { return output(row).isGuess ? "guess" : ""; };
    const auto change = [](std::string_view before, std::string_view after) {
        return before == after ? std::string(after) : fmt::format("{} → {}", before, after);
    };
    table
        .add("dtype", "Type", Unit::Text,
            [output](std::size_t row) { return Datum(nameOf(output(row).dtype)); })
        .display = [=](std::size_t row) {
        return change(source(row).array->dtypeName(), nameOf(output(row).dtype));
    };
    table.add("shape", "Shape", Unit::Text, [output](std::size_t row) { return Datum(output(row).shape); })
        .display = [=](std::size_t row) {
        return change(shapeText(source(row).array->shape), shapeText(output(row).shape));
    };
    table.add(
        "bytes", "Size", Unit::Bytes, [output](std::size_t row) { return Datum(output(row).sizeBytes()); });
    table.mark = [output](std::size_t row) { return output(row).isGuess ? Mark::Warning : Mark::None; };
    return table;
}

Table leftBehindTable(const Plan& plan)
{
    std::vector<Datum::List> rows;
    rows.reserve(plan.leftBehind.size());
    for (const auto& left : plan.leftBehind) {
        rows.push_back({left.what, left.tensors, left.sizeBytes});
    }
    return tableOf("left_behind", "Left behind",
        {{"what", "What"}, {"tensors", "Tensors", Unit::Count}, {"bytes", "Size", Unit::Bytes}},
        std::move(rows));
}

std::string planSummary(const Plan& plan)
{
    return fmt::format("{}, {}{}", counted(plan.tensors.size(), "tensor"), humanBytes(plan.sizeBytes()),
        plan.files.size() > 1 ? " in " + counted(plan.files.size(), "shard") : "");
}

std::string leftBehindText(const Plan& plan)
{
    std::vector<std::string> parts;
    parts.reserve(plan.leftBehind.size());
    for (const auto& [what, tensors, sizeBytes] : plan.leftBehind) {
        parts.push_back(tensors == 0
                ? what
                : fmt::format("{} ({}, {})", what, counted(tensors, "tensor"), humanBytes(sizeBytes)));
    }
    return parts.empty() ? "nothing" : listed(parts, 12);
}

Report conversionReport(
    const std::shared_ptr<const Plan>& plan, const std::vector<std::string>& paths, bool listsAll)
{
    Report report{paths.empty()         ? "Nothing is written in a dry run"
            : plan->options.makesFolder ? folderOf(paths.back())
                                        : paths.back()};
    report.facts.push_back({"From", plan->survey->checkpoint->path, plan->sourcePath});
    report.facts.push_back({"Format", std::string(formatNamed(infoOf(plan->options.target).name).title)});
    report.facts.push_back({paths.empty() ? "Would write" : "Written", planSummary(*plan),
        paths.empty() ? "" : "read back and equal"});
    if (!plan->companions.empty()) {
        std::vector<std::string> names(plan->companions.size());
        std::ranges::transform(plan->companions, names.rbegin(), &Companion::name);
        report.facts.push_back({"Beside them", listed(names, 12)});
    }
    if (plan->options.target != Target::Npy) {
        report.facts.push_back({"Left behind", leftBehindText(*plan)});
    }
    std::vector<NodeId> rows;
    for (NodeId row = 0; row < plan->tensors.size(); ++row) {
        if (listsAll || plan->tensors[row].isGuess) {
            rows.push_back(row);
        }
    }
    report.tables.push_back(withRows(planTable(plan), std::move(rows)));
    if (!listsAll) {
        report.tables.back().title = "Guesses, which the file does not settle: check them against your model";
    }
    report.paragraphs = plan->warnings;
    return report;
}

} // namespace ckptview
