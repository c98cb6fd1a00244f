#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ckptview {

/// A row of a table, or a branch above some. Rows keep their numbers; branches follow them.
using NodeId = std::uint32_t;
constexpr NodeId kTopNode = UINT32_MAX;

/// Arranges a table's rows as the leaves of a tree.
class Outline {
public:
    explicit Outline(std::size_t rows)
        : m_rows(rows)
        , m_nodes(rows)
    {
    }

    /// `labels` lead from the top to the row itself. The first `folders` of them end in a slash, not a dot.
    void place(NodeId row, const std::vector<std::string_view>& labels, std::size_t folders = 0);
    /// Makes one node of a branch and its only child. Call it last.
    void joinChains();
    /// Puts numbered siblings of one structure, such as layers 0 to 79, under one more branch.
    /// Rows are alike if their `signatures` are equal.
    void foldRepeats(const std::vector<std::size_t>& signatures);

    std::size_t size() const { return m_nodes.size(); }
    NodeId parentOf(NodeId node) const { return m_nodes[node].parent; }
    const std::string& labelOf(NodeId node) const { return m_nodes[node].label; }
    bool isFold(NodeId node) const { return m_nodes[node].isFold; }

    /// For each branch, the result of add(total, row) over the rows below it, or those of them in `kept`.
    template <class Total, class Add>
    std::vector<Total> totals(Add add, const std::vector<bool>& kept = {}) const
    {
        std::vector<Total> result(size() - m_rows);
        for (NodeId row = 0; row < m_rows; ++row) {
            for (auto node = kept.empty() || kept[row] ? parentOf(row) : kTopNode; node != kTopNode;
                node = parentOf(node)) {
                add(result[node - m_rows], row);
            }
        }
        return result;
    }

private:
    struct Node {
        NodeId parent = kTopNode;
        bool isFold = false;
        std::string label;
        char separator = '.';
    };

    std::size_t m_rows;
    std::vector<Node> m_nodes;
    std::unordered_map<std::string, NodeId> m_branches;
};

} // namespace ckptview
