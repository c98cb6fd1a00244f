#include "core/logs/row_collector.h"

#include "core/conventions/terms.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace ckptview {

namespace {

std::optional<std::size_t> stepRankOf(std::string_view name)
{
    const auto key = lowered(lastPart(name, '/'));
    // Where a table has both, "step" is the one that its logger went by.
    return isOneOf(key, {"step", "total_timesteps"})                     ? std::optional<std::size_t>(0)
        : isOneOf(key, {"_step", "training_iteration", "current_steps"}) ? std::optional<std::size_t>(1000)
        : rankOf(Term::StepKey, key) ? std::optional(rankOf(Term::StepKey, key).value_or(0) + 1)
                                     : std::nullopt;
}

/// Some loggers count their steps afresh in each epoch, so that only the epoch orders the rows.
void placeByEpochIfStepsRestart(Curve& curve)
{
    bool restarts = false;
    for (std::size_t i = 1; i < curve.epochs.size() && !restarts; ++i) {
        restarts = curve.epochs[i] > curve.epochs[i - 1] && curve.steps[i] <= curve.steps[i - 1];
    }
    if (!restarts || !std::ranges::all_of(curve.epochs, [](double epoch) {
            return std::isfinite(epoch) && epoch == std::floor(epoch);
        })) {
        return;
    }
    const auto [first, last] = std::ranges::minmax(curve.steps);
    for (std::size_t i = 0; i < curve.steps.size(); ++i) {
        // In halves, whose differences cannot overflow.
        curve.steps[i] = curve.epochs[i] + (curve.steps[i] / 2 - first / 2) / (last / 2 - first / 2 + 0.5);
    }
    curve.epochs.clear();
    curve.axis = StepAxis::Epoch;
}

} // namespace

bool RowCollector::isPosition(std::string_view name)
{
    return stepRankOf(name) || isTerm(Term::EpochKey, lowered(lastPart(name, '/')));
}

std::size_t RowCollector::columnNamed(std::string_view name)
{
    if (const auto found = m_columnNamed.find(name); found != m_columnNamed.end()) {
        return found->second;
    }
    if (m_columns.size() == kMostCurves) {
        m_hasTooManyColumns = true;
        return kNoColumn;
    }
    m_columns.push_back(
        {std::string(name), stepRankOf(name), rankOf(Term::EpochKey, lowered(lastPart(name, '/')))});
    return m_columnNamed[std::string(name)] = m_columns.size() - 1;
}

void RowCollector::set(std::size_t column, double value)
{
    if (column != kNoColumn) {
        m_row.emplace_back(column, value);
    }
}

void RowCollector::setAll(Value record, const std::string& prefix)
{
    constexpr std::size_t kLongestName = 1000;
    for (std::size_t entry = 0;
        record.is(Kind::Dict) && entry < record.size() && prefix.size() < kLongestName; ++entry) {
        const auto value = record.valueAt(entry);
        const auto name = prefix + record.keyAt(entry).text().substr(0, kLongestName);
        if (const auto number = value.number()) {
            set(columnNamed(name), *number);
        } else if (const auto text = lowered(value.text().substr(0, 10));
            isOneOf(text, {"nan", "inf", "infinity", "-inf", "-infinity"})) {
            // Strict JSON has no other way to say so.
            set(columnNamed(name),
                text == "nan"               ? std::nan("")
                    : text.starts_with('-') ? -HUGE_VAL
                                            : HUGE_VAL);
        } else {
            setAll(value, name + "/");
        }
    }
}

bool RowCollector::endRow()
{
    const auto bestBy = [&](std::optional<std::size_t> Column::* rank) {
        const auto best = std::ranges::min_element(
            m_row, {}, [&](const auto& cell) { return (m_columns[cell.first].*rank).value_or(SIZE_MAX); });
        return best != m_row.end() && m_columns[best->first].*rank ? &*best : nullptr;
    };
    const auto* step = bestBy(&Column::stepRank);
    const auto* epoch = bestBy(&Column::epochRank);
    const auto axis = step != nullptr ? StepAxis::Step : epoch != nullptr ? StepAxis::Epoch : StepAxis::Row;
    ++m_rows;
    const double position = step != nullptr ? step->second : epoch != nullptr ? epoch->second : m_rows;
    const bool isPlaced = std::isfinite(position);
    for (const auto& cell : m_row) {
        auto& column = m_columns[cell.first];
        column.hasNumbers = true;
        if (!isPlaced || &cell == step || &cell == epoch) {
            continue;
        }
        auto& index = column.curves.at(static_cast<std::size_t>(axis));
        if (!index) {
            index = m_curves.size();
            m_curves.push_back({column.name, {}, axis});
        }
        auto& curve = m_curves[*index];
        if (step != nullptr && epoch != nullptr) {
            curve.epochs.resize(curve.steps.size(), std::nan(""));
            curve.epochs.push_back(epoch->second);
        }
        curve.steps.push_back(position);
        curve.values.push_back(cell.second);
    }
    m_row.clear();
    return isPlaced;
}

void RowCollector::appendTo(Log& log) const
{
    std::uint64_t replaced = 0;
    for (auto curve : m_curves) {
        if (!curve.epochs.empty()) {
            curve.epochs.resize(curve.steps.size(), std::nan(""));
        }
        placeByEpochIfStepsRestart(curve);
        replaced += keepLatest(curve);
        log.curves.push_back(std::move(curve));
    }
    if (replaced > 0) {
        log.problems.push_back({LogProblem::Level::Note, "", 0,
            fmt::format("{} gave way to later ones at the same step", counted(replaced, "value"))});
    }
    if (m_hasTooManyColumns) {
        log.problems.push_back({LogProblem::Level::Fault, "", 0,
            fmt::format("names beyond the first {} were skipped", withCommas(kMostCurves))});
    }
}

} // namespace ckptview
