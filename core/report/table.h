#pragma once

#include "core/model/datum.h"
#include "core/report/outline.h"

#include <functional>
#include <memory>

namespace ckptview {

enum class Unit : std::uint8_t {
    Text,
    Count, ///< With thousands separators.
    Bytes,
    Number, ///< With its dtype's digits, or four if it is computed.
    Share, ///< From 0 to 1, as a bar and a percentage.
    Change, ///< A relative change, as a bar beside the largest in view.
};

/// Where a column is shown. JSON and CSV have every column that has a key.
enum class Shown : std::uint8_t { Everywhere, WindowOnly, Nowhere };

enum class Mark : std::uint8_t { None, Note, Warning, Error };

/// What a colour says.
enum class Hue : std::uint8_t { Plain, Faint, Good, SideA, SideB, Warning, Error };

/// A status as a symbol and a colour.
struct Sign {
    std::string_view symbol;
    Hue hue = Hue::Plain;
};

/// One definition drives the window, CSV, JSON, text and HTML, so they cannot disagree.
struct Column {
    std::string key;
    std::string title;
    Unit unit = Unit::Text;
    /// Of a row or, in a table with an outline, of a branch. Called from any thread.
    std::function<Datum(std::size_t)> cell;
    Shown shown = Shown::Everywhere;
    std::function<std::string(std::size_t)> tooltip;
    /// For people, where the raw value is not meant for them.
    std::function<std::string(std::size_t)> display;
    /// Where the order of rows is not that of their cells.
    std::function<Datum(std::size_t)> sortKey;
    /// In JSON, the object that holds this key; it is null where all its cells are blank.
    std::string section;
    /// Short words that stand beside the cell for people.
    std::function<std::vector<std::string>(std::size_t)> badges;
    /// An icon of status in the cell; Mark::None is "checked, and nothing found".
    std::function<std::optional<Mark>(std::size_t)> mark;

    std::function<Sign(std::size_t)> sign;

    std::string textAt(std::size_t node) const;
    /// With the badges in brackets, for where they cannot be drawn.
    std::string badgedTextAt(std::size_t node) const;
};

/// A view of an immutable result, which its getters keep alive.
struct Table {
    /// Its key in JSON, its name for --table and its file name in a folder of CSV files.
    std::string name;
    std::string title;
    std::size_t rows = 0;
    std::vector<Column> columns;
    /// What to say instead of showing no rows.
    std::string emptyText;
    /// Only the window shows a tree; the writers list the leaves.
    std::shared_ptr<const Outline> outline;
    std::function<Mark(std::size_t)> mark;
    /// Where the rows are the series of a chart, the style that each is drawn in.
    std::function<std::size_t(std::size_t)> style;
    /// Where the rows are the parts of a picture, the colour of each.
    std::function<std::size_t(std::size_t)> colour;
    /// The rows as the window lists them until they are sorted; null for their own order.
    std::shared_ptr<const std::vector<NodeId>> order;
    /// The same table with branches that sum only the kept rows.
    std::function<Table(const std::vector<bool>& kept)> restricted;
    /// The sum of the rows, in words.
    std::string total;

    Column& add(std::string key, std::string heading, Unit unit, std::function<Datum(std::size_t)> cell,
        Shown shown = Shown::Everywhere)
    {
        return columns.emplace_back(Column{std::move(key), std::move(heading), unit, std::move(cell), shown});
    }
    std::size_t nodes() const { return outline ? outline->size() : rows; }
};

struct Heading {
    std::string key;
    std::string title;
    Unit unit = Unit::Text;
    Shown shown = Shown::Everywhere;
};

/// A small table from its cells, row by row.
Table tableOf(
    std::string name, std::string title, const std::vector<Heading>& headings, std::vector<Datum::List> rows);
/// The given rows, in that order, as a flat table.
Table withRows(const Table& table, std::vector<NodeId> rows);
/// The rows as JSON would have them.
Datum::Map rowAsMap(const Table& table, std::size_t row);
Datum::List rowsAsList(const Table& table);

/// A cell as people read it.
std::string cellText(const Datum& value, Unit unit);
/// What a full bar stands for: 1 for a Share, and for a Change the column's largest finite one.
double fullBarOf(const Table& table, const Column& column);
/// How much of a bar a value fills, from 0 to 1.
double barFraction(double value, double fullBar);

} // namespace ckptview
