#include "core/report/table.h"

#include "core/io/text.h"
#include "core/model/small_float.h"

#include <fmt/format.h>

#include <cmath>

namespace ckptview {

std::string Column::textAt(std::size_t node) const
{
    if (display) {
        return display(node);
    }
    auto value = cell(node);
    auto* text = value.get<std::string>();
    return text != nullptr ? std::move(*text) : cellText(value, unit);
}

std::string Column::badgedTextAt(std::size_t node) const
{
    auto text = textAt(node);
    if (badges) {
        for (const auto& badge : badges(node)) {
            text += " [" + badge + "]";
        }
    }
    return text;
}

Table tableOf(
    std::string name, std::string title, const std::vector<Heading>& headings, std::vector<Datum::List> rows)
{
    Table table{std::move(name), std::move(title), rows.size()};
    const auto cells = std::make_shared<const std::vector<Datum::List>>(std::move(rows));
    for (std::size_t column = 0; const auto& heading : headings) {
        table.add(
            heading.key, heading.title, heading.unit,
            [cells, index = column++](std::size_t row) { return (*cells)[row].at(index); }, heading.shown);
    }
    return table;
}

Table withRows(const Table& table, std::vector<NodeId> rows)
{
    auto result = table;
    result.rows = rows.size();
    result.outline = nullptr;
    result.order = nullptr;
    result.restricted = nullptr;
    const auto chosen = std::make_shared<const std::vector<NodeId>>(std::move(rows));
    const auto redirect = [&](auto& getter) {
        if (getter) {
            getter = [chosen, inner = getter](std::size_t row) { return inner((*chosen)[row]); };
        }
    };
    redirect(result.mark);
    redirect(result.style);
    redirect(result.colour);
    for (auto& column : result.columns) {
        redirect(column.cell);
        redirect(column.tooltip);
        redirect(column.display);
        redirect(column.sortKey);
        redirect(column.badges);
        redirect(column.mark);
        redirect(column.sign);
    }
    return result;
}

Datum::Map rowAsMap(const Table& table, std::size_t row)
{
    Datum::Map map;
    map.reserve(table.columns.size());
    for (auto column = table.columns.begin(); column != table.columns.end();) {
        if (column->section.empty()) {
            if (!column->key.empty()) {
                map.emplace_back(column->key, column->cell(row));
            }
            ++column;
            continue;
        }
        const auto& name = column->section;
        Datum::Map section;
        for (; column != table.columns.end() && column->section == name; ++column) {
            section.emplace_back(column->key, column->cell(row));
        }
        const bool isBlank =
            std::ranges::all_of(section, [](const auto& entry) { return entry.second.isBlank(); });
        map.emplace_back(name, isBlank ? Datum() : Datum(std::move(section)));
    }
    return map;
}

Datum::List rowsAsList(const Table& table)
{
    Datum::List list;
    for (std::size_t row = 0; row < table.rows; ++row) {
        list.emplace_back(rowAsMap(table, row));
    }
    return list;
}

std::string cellText(const Datum& value, Unit unit)
{
    if (const auto* blank = value.get<Blank>()) {
        return *blank == Blank::Pending ? "…"
            : *blank == Blank::Unknown  ? "unknown"
            : *blank == Blank::None     ? "None"
                                        : "";
    }
    const auto* whole = value.get<std::int64_t>();
    if (whole != nullptr && *whole >= 0 && (unit == Unit::Count || unit == Unit::Bytes)) {
        return unit == Unit::Count ? withCommas(static_cast<std::uint64_t>(*whole))
                                   : humanBytes(static_cast<std::uint64_t>(*whole));
    }
    const auto* real = value.get<Real>();
    if (real == nullptr || unit == Unit::Text || real->dtype != DType::Float64
        || !std::isfinite(real->value)) {
        return value.text();
    }
    if (unit == Unit::Share) {
        return real->value > 0 && real->value < 0.0005 ? "< 0.1 %"
                                                       : fmt::format("{:.1f} %", 100 * real->value);
    }
    return real->value == std::trunc(real->value) && std::abs(real->value) < 1e9
        ? value.text()
        : fmt::format("{:.4g}", real->value);
}

double fullBarOf(const Table& table, const Column& column)
{
    double largest = 0;
    for (std::size_t row = 0; column.unit == Unit::Change && row < table.rows; ++row) {
        const double value = column.cell(row).number().value_or(0);
        largest = std::isfinite(value) ? std::max(largest, value) : largest;
    }
    return largest > 0 ? largest : 1;
}

double barFraction(double value, double fullBar)
{
    return value > 0 ? std::min(value / fullBar, 1.0) : 0;
}

} // namespace ckptview
