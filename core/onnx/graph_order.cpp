#include "core/onnx/graph_order.h"

#include "core/io/error.h"
#include "core/io/text.h"

#include <fmt/format.h>

#include <queue>
#include <unordered_map>

namespace ckptview::onnx {
namespace {

/// Stands for a node where the value is an input or an initializer.
constexpr std::size_t kGivenValue = SIZE_MAX;
using Writers = std::unordered_map<std::string_view, std::size_t>;

[[noreturn]] void refuseSecondWriter(const std::string& label, const std::string& name,
    const std::vector<Wiring>& nodes, std::size_t firstWriter)
{
    throw FormatError(fmt::format("{}: its output \"{}\" is already defined by {}", label, name,
        firstWriter == kGivenValue ? "an input or an initializer" : nodes[firstWriter].label));
}

Writers writersOf(const std::vector<Wiring>& nodes, const std::vector<std::string>& given)
{
    Writers writers;
    for (const auto& name : given) {
        writers.emplace(name, kGivenValue);
    }
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        for (const auto& name : nodes[index].writes) {
            if (const auto [first, isNew] = writers.emplace(name, index); !isNew) {
                refuseSecondWriter(nodes[index].label, name, nodes, first->second);
            }
        }
    }
    return writers;
}

/// Every node that still waits does so for another that waits, so following them comes round.
[[noreturn]] void refuseCycle(
    const std::vector<Wiring>& nodes, const Writers& writers, const std::vector<bool>& isPlaced)
{
    std::vector<std::size_t> trail;
    std::vector<bool> isOnTrail(nodes.size());
    auto current =
        static_cast<std::size_t>(std::find(isPlaced.begin(), isPlaced.end(), false) - isPlaced.begin());
    while (!isOnTrail[current]) {
        isOnTrail[current] = true;
        trail.push_back(current);
        for (const auto& [name, reader] : nodes[trail.back()].reads) {
            const auto writer = writers.find(name);
            if (writer != writers.end() && writer->second != kGivenValue && !isPlaced[writer->second]) {
                current = writer->second;
            }
        }
    }
    std::vector<std::string> labels;
    for (auto step = std::ranges::find(trail, current); step != trail.end(); ++step) {
        labels.push_back(nodes[*step].label);
    }
    std::reverse(labels.begin() + 1, labels.end());
    constexpr std::size_t kMostNamed = 12;
    throw FormatError("the graph has a cycle through " + listed(labels, kMostNamed));
}

} // namespace

ExecutionOrder orderNodes(const std::vector<Wiring>& nodes, const std::vector<std::string>& given,
    const std::vector<std::string>& outputs)
{
    const auto writers = writersOf(nodes, given);
    ExecutionOrder order;
    std::vector<std::vector<std::size_t>> readers(nodes.size());
    std::vector<std::size_t> waitsFor(nodes.size());
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
        for (const auto& read : nodes[index].reads) {
            if (const auto writer = writers.find(read.first); writer == writers.end()) {
                order.reads.insert(read);
            } else if (writer->second != kGivenValue) {
                readers[writer->second].push_back(index);
                ++waitsFor[index];
            }
        }
        if (waitsFor[index] == 0) {
            ready.push(index);
        }
    }

    std::vector<bool> isPlaced(nodes.size());
    while (!ready.empty()) {
        const auto index = order.nodes.emplace_back(ready.top());
        ready.pop();
        // A sub-graph may not write a name that is already visible in it.
        for (const auto& [name, label] : nodes[index].innerWrites) {
            const auto outer = writers.find(name);
            if (outer != writers.end() && (outer->second == kGivenValue || isPlaced[outer->second])) {
                refuseSecondWriter(label, name, nodes, outer->second);
            }
            order.writes.emplace(name, label);
        }
        isPlaced[index] = true;
        for (const auto& name : nodes[index].writes) {
            order.writes.emplace(name, nodes[index].label);
        }
        for (const auto reader : readers[index]) {
            if (--waitsFor[reader] == 0) {
                ready.push(reader);
            }
        }
    }
    if (order.nodes.size() < nodes.size()) {
        refuseCycle(nodes, writers, isPlaced);
    }
    for (const auto& name : outputs) {
        if (!writers.contains(name)) {
            order.reads.emplace(name, "the list of outputs");
        }
    }
    return order;
}

} // namespace ckptview::onnx
