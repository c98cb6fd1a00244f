#pragma once

#include "core/report/table.h"

#include <span>

namespace ckptview {

struct ArrangeOptions {
    /// Words that must all occur, in any letter case, in a row's text.
    std::string filter;
    std::function<bool(std::size_t row)> keeps;
    std::optional<std::size_t> sortColumn;
    bool descending = false;
};

/// For each row, whether it passes the options' filters; empty if they have none.
std::vector<bool> rowsPassing(const Table& table, const ArrangeOptions& options);

/// A table's nodes, filtered and sorted. A branch stays if a row below it does.
class Arrangement {
public:
    Arrangement() = default;
    Arrangement(const Table& table, const ArrangeOptions& options);

    std::span<const NodeId> childrenOf(NodeId node) const;
    /// Among its siblings; kTopNode if it is filtered out.
    NodeId positionOf(NodeId node) const { return node < m_positions.size() ? m_positions[node] : kTopNode; }
    std::size_t keptRows() const { return m_keptRows; }
    /// The rows that are left, from top to bottom.
    std::vector<NodeId> rowsInOrder() const;

private:
    std::size_t slotOf(NodeId node) const { return node == kTopNode ? 0 : node - m_rows + 1; }

    std::size_t m_rows = 0;
    std::size_t m_keptRows = 0;
    std::vector<std::vector<NodeId>> m_children{{}};
    std::vector<NodeId> m_positions;
};

} // namespace ckptview
