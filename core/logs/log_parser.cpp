#include "core/logs/log_parser.h"

#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace ckptview {
namespace {

constexpr std::uint64_t kListedFaults = 5;

} // namespace

void ProblemList::note(std::uint64_t line, std::string cause)
{
    m_problems.push_back({LogProblem::Level::Note, "", line, std::move(cause)});
}

void ProblemList::fault(std::uint64_t line, std::string cause)
{
    if (++m_faults <= kListedFaults) {
        m_problems.push_back({LogProblem::Level::Fault, "", line, std::move(cause)});
    }
}

void ProblemList::appendTo(Log& log) const
{
    log.problems.insert(log.problems.end(), m_problems.begin(), m_problems.end());
    if (m_faults > kListedFaults) {
        log.problems.push_back(
            {LogProblem::Level::Fault, "", 0, counted(m_faults - kListedFaults, "more fault")});
    }
}

std::uint64_t keepLatest(Curve& curve)
{
    if (std::ranges::adjacent_find(curve.steps, std::greater_equal<>()) == curve.steps.end()) {
        return 0;
    }
    std::vector<std::size_t> order(curve.steps.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t point) { return curve.steps[point]; });

    Curve kept{curve.name, curve.source, curve.axis};
    std::uint64_t replaced = 0;
    for (std::size_t at = 0; at < order.size(); ++at) {
        const auto point = order[at];
        const double value = curve.values[point];
        if (at + 1 < order.size() && curve.steps[order[at + 1]] == curve.steps[point]) {
            const double later = curve.values[order[at + 1]];
            replaced += later == value || (std::isnan(later) && std::isnan(value)) ? 0 : 1;
            continue;
        }
        kept.steps.push_back(curve.steps[point]);
        kept.values.push_back(value);
        if (!curve.epochs.empty()) {
            kept.epochs.push_back(curve.epochs[point]);
        }
    }
    curve = std::move(kept);
    return replaced;
}

std::string quotedCell(std::string_view text)
{
    constexpr std::size_t kShownBytes = 60;
    return fmt::format(
        "\"{}{}\"", printable(text.substr(0, kShownBytes)), text.size() > kShownBytes ? "…" : "");
}

} // namespace ckptview
