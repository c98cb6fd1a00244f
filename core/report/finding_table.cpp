#include "core/report/finding_table.h"

#include "core/io/text.h"
#include "core/report/info_report.h"

#include <fmt/format.h>

#include <map>

namespace ckptview {
namespace {

constexpr std::size_t kMostUnfolded = 2;

/// A sentence about the whole file stands by itself, above those about its tensors.
bool mayFold(const Finding& finding)
{
    return finding.path || finding.code >= FindingCode::MissingTensor;
}

std::map<FindingCode, std::size_t> countByCode(const std::vector<Finding>& findings)
{
    std::map<FindingCode, std::size_t> counts;
    for (const auto& finding : findings) {
        counts[finding.code] += mayFold(finding) ? 1 : 0;
    }
    return counts;
}

} // namespace

Table findingTable(const FindingsPtr& findings)
{
    const auto outline = std::make_shared<Outline>(findings->size());
    const auto counts = countByCode(*findings);
    for (NodeId row = 0; row < findings->size(); ++row) {
        const auto& finding = (*findings)[row];
        const auto& kind = kindOf(finding.code);
        if (const auto count = counts.at(finding.code); count <= kMostUnfolded || !mayFold(finding)) {
            outline->place(row, {finding.message()});
        } else {
            outline->place(row,
                {fmt::format("{} {}. {}", withCommas(count), kind.many, finding.meaning()), finding.seen});
        }
    }
    const auto examples = outline->totals<NodeId>([](NodeId& example, NodeId row) { example = row; });
    const auto at = [findings, examples](std::size_t node) -> const Finding& {
        return (*findings)[node < findings->size() ? node : examples[node - findings->size()]];
    };

    Table table{"findings", "Findings", findings->size(), {}, "", outline, [at](std::size_t node) {
                    return at(node).severity() == Severity::Error  ? Mark::Error
                        : at(node).severity() == Severity::Warning ? Mark::Warning
                                                                   : Mark::Note;
                }};
    table.add("message", "Finding", Unit::Text, [at](std::size_t node) { return at(node).message(); });
    table.add(
        "severity", "Severity", Unit::Text, [at](std::size_t node) { return nameOf(at(node).severity()); });
    table.add(
        "code", "Code", Unit::Text, [at](std::size_t node) { return kindOf(at(node).code).code; },
        Shown::Nowhere);
    table.add(
        "path", "Path", Unit::Text, [at](std::size_t node) { return Datum(at(node).path); }, Shown::Nowhere);
    return table;
}

std::string findingSummary(const std::vector<Finding>& findings)
{
    std::vector<std::string> parts;
    for (const auto severity : {Severity::Error, Severity::Warning, Severity::Note}) {
        if (const auto count = std::ranges::count(findings, severity, &Finding::severity); count > 0) {
            parts.push_back(counted(static_cast<std::uint64_t>(count), nameOf(severity)));
        }
    }
    return parts.empty() ? "No findings" : joined(parts, ", ");
}

Report checkReport(
    const SurveyPtr& survey, const ScanResults& scan, const FindingsPtr& findings, bool listsAll)
{
    constexpr std::size_t kMostListed = 5;
    std::vector<Datum::List> rows;
    for (auto first = findings->begin(); first != findings->end();) {
        const auto end = std::ranges::upper_bound(*findings, first->code, {}, &Finding::code);
        const auto& kind = kindOf(first->code);
        const auto count = static_cast<std::size_t>(end - first);
        const auto shown = listsAll ? count : std::min(count, kMostListed);
        for (std::size_t i = 0; i < shown; ++i) {
            rows.push_back({nameOf(kind.severity), kind.code, first[static_cast<std::ptrdiff_t>(i)].seen});
        }
        rows.push_back({"", "",
            fmt::format("{}{}",
                shown < count ? fmt::format("... and {} more (--all lists them). ", withCommas(count - shown))
                              : "",
                first->meaning())});
        first = end;
    }
    return {survey->checkpoint->path, {}, {findingSummary(*findings) + ". " + coverageOf(*survey, &scan)},
        {tableOf("findings", "Findings", {{"severity", "Severity"}, {"code", "Code"}, {"message", "Finding"}},
             std::move(rows)),
            importTable(*survey)}};
}

} // namespace ckptview
