#pragma once

#include <map>
#include <string>
#include <vector>

namespace ckptview::onnx {

/// A value's name, and words for the first node that reads or writes it.
using Mentions = std::map<std::string, std::string>;

/// How a node, or a whole graph, is tied to the values around it.
struct Wiring {
    std::string label;
    /// What it needs, in its sub-graphs too.
    Mentions reads;
    std::vector<std::string> writes;
    /// What the nodes of its sub-graphs write.
    Mentions innerWrites;
};

struct ExecutionOrder {
    /// Positions among the nodes given.
    std::vector<std::size_t> nodes;
    /// What the graph needs from the graphs around it.
    Mentions reads;
    /// What its nodes write, however nested.
    Mentions writes;
};

/// Sorts nodes so that each follows those it reads from, and otherwise keeps their order. `given` are
/// the graph's inputs and initializers. Throws FormatError for a cycle or a value that is written twice.
ExecutionOrder orderNodes(const std::vector<Wiring>& nodes, const std::vector<std::string>& given,
    const std::vector<std::string>& outputs);

} // namespace ckptview::onnx
