#include "core/report/outline.h"

#include "core/io/byte_cursor.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <map>

namespace ckptview {

void Outline::place(NodeId row, const std::vector<std::string_view>& labels, std::size_t folders)
{
    constexpr std::size_t kDeepestBranch = 32;
    auto parent = kTopNode;
    const auto branches = std::min(labels.size() - 1, kDeepestBranch);
    for (std::size_t depth = 0; depth < branches; ++depth) {
        std::string key;
        appendLittleEndian(key, parent);
        const auto [found, isNew] =
            m_branches.try_emplace(key.append(labels[depth]), static_cast<NodeId>(m_nodes.size()));
        if (isNew) {
            m_nodes.push_back({parent, false, std::string(labels[depth]), depth < folders ? '/' : '.'});
        }
        parent = found->second;
    }
    m_nodes[row] = {
        parent, false, joined({labels.begin() + static_cast<std::ptrdiff_t>(branches), labels.end()}, ".")};
}

void Outline::joinChains()
{
    // A fold counts twice, so that it stays a row of its own.
    std::vector<std::size_t> children(m_nodes.size());
    for (const auto& node : m_nodes) {
        if (node.parent != kTopNode) {
            children[node.parent] += node.isFold ? 2 : 1;
        }
    }
    std::vector<NodeId> renumbered(m_nodes.size());
    std::vector<Node> kept;
    for (NodeId id = 0; id < m_nodes.size(); ++id) {
        if (children[id] == 1) {
            continue;
        }
        renumbered[id] = static_cast<NodeId>(kept.size());
        auto& node = kept.emplace_back(std::move(m_nodes[id]));
        for (; node.parent != kTopNode && children[node.parent] == 1; node.parent = parentOf(node.parent)) {
            node.label = labelOf(node.parent) + m_nodes[node.parent].separator + node.label;
        }
    }
    for (auto& node : kept) {
        node.parent = node.parent == kTopNode ? kTopNode : renumbered[node.parent];
    }
    m_nodes = std::move(kept);
    m_branches.clear();
}

void Outline::foldRepeats(const std::vector<std::size_t>& signatures)
{
    constexpr std::size_t kFewestRepeats = 3;
    const auto structures =
        totals<std::size_t>([&](std::size_t& total, NodeId row) { total += signatures[row]; });
    std::map<std::pair<NodeId, std::size_t>, std::map<std::uint64_t, NodeId>> alike;
    for (auto node = static_cast<NodeId>(m_rows); node < m_nodes.size(); ++node) {
        if (const auto number = parseUnsigned(labelOf(node))) {
            alike[{parentOf(node), structures[node - m_rows]}][*number] = node;
        }
    }
    for (const auto& [where, blocks] : alike) {
        if (blocks.size() < kFewestRepeats) {
            continue;
        }
        for (const auto& [number, node] : blocks) {
            m_nodes[node].parent = static_cast<NodeId>(m_nodes.size());
        }
        m_nodes.push_back({where.first, true,
            fmt::format("{} to {} ({} alike)", blocks.begin()->first, blocks.rbegin()->first,
                withCommas(blocks.size()))});
    }
}

} // namespace ckptview
