#include "core/report/arrangement.h"

#include "core/io/cancel.h"
#include "core/io/text.h"

#include <cmath>

namespace ckptview {
namespace {

struct SortKey {
    bool isBlank = false;
    double number = 0;
    std::string text;
};

SortKey sortKeyOf(const Table& table, std::size_t index, NodeId node)
{
    const auto& column = table.columns[index];
    if (index == 0 && table.outline) {
        return {.text = table.outline->labelOf(node)};
    }
    const auto value = column.sortKey ? column.sortKey(node) : column.cell(node);
    if (const auto number = value.number()) {
        return {.number = std::isnan(*number) ? HUGE_VAL : *number};
    }
    return {value.isBlank(), -HUGE_VAL, value.text()};
}

bool matchesWords(const Table& table, std::size_t row, const std::vector<std::string_view>& words)
{
    std::string text;
    for (const auto& column : table.columns) {
        if (column.unit == Unit::Text && column.shown != Shown::Nowhere) {
            text.append(&column == &table.columns.front() ? column.cell(row).text() : column.textAt(row))
                .append(1, '\n');
        }
    }
    return std::ranges::all_of(words, [&](std::string_view word) { return containsFolded(text, word); });
}

} // namespace

std::vector<bool> rowsPassing(const Table& table, const ArrangeOptions& options)
{
    const auto filter = lowered(options.filter);
    auto words = split(filter, ' ');
    std::erase(words, "");
    std::vector<bool> kept(options.keeps || !words.empty() ? table.rows : 0);
    for (std::size_t row = 0; row < kept.size(); ++row) {
        throwIfCancelled();
        kept[row] =
            (!options.keeps || options.keeps(row)) && (words.empty() || matchesWords(table, row, words));
    }
    return kept;
}

Arrangement::Arrangement(const Table& table, const ArrangeOptions& options)
    : m_rows(table.rows)
    , m_children(table.nodes() - table.rows + 1)
    , m_positions(table.nodes(), kTopNode)
{
    const auto kept = rowsPassing(table, options);
    const auto parentOf = [&](NodeId node) {
        return table.outline ? table.outline->parentOf(node) : kTopNode;
    };
    for (NodeId place = 0; place < m_rows; ++place) {
        const auto row = table.order ? (*table.order)[place] : place;
        if (!kept.empty() && !kept[row]) {
            continue;
        }
        ++m_keptRows;
        for (auto node = row; node != kTopNode && m_positions[node] == kTopNode; node = parentOf(node)) {
            auto& siblings = m_children[slotOf(parentOf(node))];
            m_positions[node] = static_cast<NodeId>(siblings.size());
            siblings.push_back(node);
        }
    }
    if (!options.sortColumn || *options.sortColumn >= table.columns.size()) {
        return;
    }

    std::vector<SortKey> keys(table.nodes());
    for (auto& siblings : m_children) {
        throwIfCancelled();
        for (const auto node : siblings) {
            keys[node] = sortKeyOf(table, *options.sortColumn, node);
        }
        std::ranges::stable_sort(siblings, [&](NodeId left, NodeId right) {
            if (keys[left].isBlank != keys[right].isBlank) {
                return keys[right].isBlank;
            }
            const auto& a = keys[options.descending ? right : left];
            const auto& b = keys[options.descending ? left : right];
            return a.number != b.number ? a.number < b.number : naturalLess(a.text, b.text);
        });
        for (NodeId position = 0; position < siblings.size(); ++position) {
            m_positions[siblings[position]] = position;
        }
    }
}

std::span<const NodeId> Arrangement::childrenOf(NodeId node) const
{
    return node < m_rows || slotOf(node) >= m_children.size() ? std::span<const NodeId>()
                                                              : m_children[slotOf(node)];
}

std::vector<NodeId> Arrangement::rowsInOrder() const
{
    std::vector<NodeId> rows;
    for (std::vector<NodeId> pending{kTopNode}; !pending.empty();) {
        const auto node = pending.back();
        pending.pop_back();
        if (node < m_rows) {
            rows.push_back(node);
        }
        pending.insert(pending.end(), childrenOf(node).rbegin(), childrenOf(node).rend());
    }
    return rows;
}

} // namespace ckptview
