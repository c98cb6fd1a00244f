#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

namespace ckptview {

/// Shapes are numbered from 0. A slot without state has any shape.
constexpr int kAnyShape = -1;
using ShapeIds = std::vector<int>;

constexpr int kUnsettled = -1;
/// For each group and slot, a position among the candidates or kUnsettled.
using Assignment = std::vector<std::vector<int>>;

/// The shapes of a network's parameters, in order, indexed so that many optimizers can ask cheaply.
struct ShapeSequence {
    explicit ShapeSequence(ShapeIds ids);

    ShapeIds shapes;
    /// Rising. kAnyShape has them all.
    std::unordered_map<int, std::vector<int>> positionsOf;
};

/// Each group lists its parameters in the model's order. Nothing if no assignment does that.
std::optional<Assignment> assignInOrder(const std::vector<ShapeIds>& groups, const ShapeSequence& candidates);
/// Without an order, only a shape that occurs once settles a name.
Assignment assignByShape(const std::vector<ShapeIds>& groups, const ShapeSequence& candidates);

} // namespace ckptview
