#pragma once

#include "core/logs/log_parser.h"

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ckptview {

/// Turns the rows of a table, or records with keys, into a curve for each column.
class RowCollector {
public:
    /// Whether a column of this name says where a row stands.
    static bool isPosition(std::string_view name);

    /// kNoColumn past the limit on curves.
    std::size_t columnNamed(std::string_view name);
    static constexpr std::size_t kNoColumn = SIZE_MAX;
    bool hasNumbers(std::size_t column) const { return column != kNoColumn && m_columns[column].hasNumbers; }

    bool countsSteps(std::size_t column) const { return column != kNoColumn && m_columns[column].stepRank; }

    void set(std::size_t column, double value);
    /// Sets the numbers of a dict; nested keys are joined by "/".
    void setAll(Value record, const std::string& prefix = {});
    /// Returns false, and drops the row, if its step is not finite.
    bool endRow();
    void dropRow() { m_row.clear(); }

    void appendTo(Log& log) const;

private:
    struct Column {
        std::string name;
        /// Among the names of a step or an epoch; lower is better.
        std::optional<std::size_t> stepRank;
        std::optional<std::size_t> epochRank;
        bool hasNumbers = false;
        /// By axis, a position in m_curves.
        std::array<std::optional<std::size_t>, 3> curves;
    };

    std::vector<Column> m_columns;
    std::map<std::string, std::size_t, std::less<>> m_columnNamed;
    std::vector<std::pair<std::size_t, double>> m_row;
    std::vector<Curve> m_curves;
    double m_rows = 0;
    bool m_hasTooManyColumns = false;
};

} // namespace ckptview
