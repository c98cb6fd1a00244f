#include "core/io/text.h"
#include "core/logs/lines.h"
#include "core/logs/row_collector.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

namespace {

/// Whether its commas could part thousands: "12,500".
bool hasGroupsOfThree(std::string_view cell)
{
    const auto groups = split(cell, ',');
    return !cell.starts_with('0') && !groups.front().empty() && groups.front().size() <= 3
        && std::all_of(
            groups.begin() + 1, groups.end(), [](std::string_view group) { return group.size() == 3; });
}

/// Also "0,5" from a spreadsheet, and "tensor(0.5)" from a script that forgot item(). In a column of
/// whole numbers, "1,000" is a thousand.
std::optional<double> numberInCell(std::string_view cell, bool isWhole = false)
{
    if (cell.starts_with("tensor(")) {
        cell = cell.substr(7, cell.find_first_of(",)") - 7);
    }
    if (cell.starts_with('+')) {
        cell.remove_prefix(1);
    }
    std::string copy;
    if (const auto comma = cell.find(','); comma != std::string_view::npos) {
        copy = cell;
        if (isWhole && hasGroupsOfThree(cell)) {
            std::erase(copy, ',');
        } else {
            copy[comma] = '.';
        }
        cell = copy;
    }
    double number = 0;
    const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
    return error == std::errc() && end == cell.data() + cell.size() ? std::optional(number) : std::nullopt;
}

void splitCells(std::string_view line, char separator, std::vector<std::string_view>& cells)
{
    cells.clear();
    bool isQuoted = false;
    for (std::size_t start = 0, at = 0; at <= line.size(); ++at) {
        if (at < line.size() && (line[at] != separator || isQuoted)) {
            isQuoted = isQuoted != (line[at] == '"');
            continue;
        }
        const auto cell = trimmed(line.substr(start, at - start));
        cells.push_back(cell.size() >= 2 && cell.front() == '"' && cell.back() == '"'
                ? trimmed(cell.substr(1, cell.size() - 2))
                : cell);
        start = at + 1;
    }
}

class CsvTable {
public:
    explicit CsvTable(Expectation expectation)
        : m_expectation(expectation)
    {
    }

    bool hasGivenUp() const { return m_hasGivenUp; }

    void take(std::string_view line, std::uint64_t number)
    {
        line = withoutFiller(line);
        if (line.empty() || m_hasGivenUp || line.starts_with('#') || line.starts_with("sep=")) {
            return;
        }
        if (m_columns.empty()) {
            m_separator = std::ranges::max(
                {',', ';', '\t'}, {}, [&](char each) { return std::ranges::count(line, each); });
        }
        splitCells(line, m_separator, m_cells);
        // A resumed run writes its header again, perhaps with other columns.
        if (m_columns.empty() || isHeader()) {
            takeHeader(number);
        } else if (m_cells.size() != m_columns.size()) {
            m_problems.fault(number,
                fmt::format("it has {} where the header has {}, and was skipped",
                    counted(m_cells.size(), "cell"), m_columns.size()));
        } else {
            takeRow(number);
        }
    }

    /// A line without its end is whole if its last number is no shorter than all those above it.
    void takeLast(std::string_view line, std::uint64_t number)
    {
        splitCells(withoutFiller(line), m_separator, m_cells);
        if (m_columns.empty()
            || (m_cells.size() == m_columns.size()
                && (m_cells.back().empty() || m_cells.back().size() >= m_shortestLastCell))) {
            take(line, number);
        } else if (!withoutFiller(line).empty()) {
            m_problems.note(number, "the last line may be cut short, and was skipped");
        }
    }

    Log log() const
    {
        Log result;
        m_rows.appendTo(result);
        m_problems.appendTo(result);
        return result;
    }

private:
    bool isHeader() const
    {
        return !numberInCell(m_cells.front())
            && std::ranges::none_of(m_cells, [](auto cell) { return numberInCell(cell).has_value(); })
            && (std::ranges::any_of(m_cells, RowCollector::isPosition)
                || std::ranges::equal(m_cells, m_names));
    }

    void takeHeader(std::uint64_t number)
    {
        const bool hasNames =
            std::ranges::any_of(m_cells, [](auto cell) { return !cell.empty() && !numberInCell(cell); });
        if (!hasNames
            || (m_expectation == Expectation::Unknown
                && std::ranges::none_of(m_cells, RowCollector::isPosition))) {
            m_hasGivenUp = true;
            if (m_expectation == Expectation::Log) {
                m_problems.fault(number, "the first line does not name the columns");
            } else {
                m_problems.note(0, "it has no column of steps or epochs, so it is not taken for a log");
            }
            return;
        }
        m_names.assign(m_cells.begin(), m_cells.end());
        m_columns.clear();
        for (const auto& name : m_names) {
            // pandas leaves its index without a name.
            m_columns.push_back(
                name.empty() ? RowCollector::kNoColumn : m_rows.columnNamed(nameAsUtf8(name)));
        }
    }

    void takeRow(std::uint64_t number)
    {
        for (std::size_t i = 0; i < m_cells.size(); ++i) {
            if (const auto value = numberInCell(m_cells[i], m_rows.countsSteps(m_columns[i]))) {
                m_rows.set(m_columns[i], *value);
            } else if (!isOneOf(m_cells[i], {"", "None", "NA", "N/A", "null", "-"})
                && m_rows.hasNumbers(m_columns[i])) {
                m_problems.fault(number,
                    fmt::format("{} in the column {} is not a number", quotedCell(m_cells[i]),
                        quotedCell(m_names[i])));
                if (RowCollector::isPosition(m_names[i])) {
                    m_rows.dropRow();
                    return;
                }
            }
        }
        if (!m_cells.back().empty()) {
            m_shortestLastCell = std::min(m_shortestLastCell, m_cells.back().size());
        }
        if (!m_rows.endRow()) {
            m_problems.fault(number, "its step is not finite, and it was skipped");
        }
    }

    Expectation m_expectation;
    char m_separator = ',';
    std::vector<std::string> m_names;
    std::vector<std::size_t> m_columns;
    std::vector<std::string_view> m_cells;
    std::size_t m_shortestLastCell = SIZE_MAX;
    RowCollector m_rows;
    ProblemList m_problems;
    bool m_hasGivenUp = false;
};

} // namespace

std::unique_ptr<LogParser> csvParser(Expectation expectation)
{
    return std::make_unique<LineParser<CsvTable>>(expectation);
}

} // namespace ckptview
