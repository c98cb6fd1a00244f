#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ckptview {

/// Where a tensor stands among repeated blocks, as "model.layers.3.mlp.up.weight" does.
struct BlockPlace {
    /// "model.layers.*"
    std::string stack;
    /// "3", or "2.1" for a block of a stage.
    std::string number;
    /// "model.layers.3"
    std::string_view block;
    /// "mlp.up.weight"
    std::string_view kind;
};

/// Nothing for a name without a number, or whose numbered module is a single layer.
std::optional<BlockPlace> blockPlaceOf(std::string_view name);

/// With "*" for the number of an expert.
std::string withoutExpertNumber(std::string_view kind);

} // namespace ckptview
