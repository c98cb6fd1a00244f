#pragma once

#include "core/model/checkpoint.h"

#include <string_view>
#include <vector>

namespace ckptview {

/// safetensors sorts its keys, but the order in which a transformers model lists its parameters is
/// known for the common families. Gives, as positions in `names`, each order that they could have:
/// one if the config names a family that we know, and none if a name fits no family.
std::vector<std::vector<std::size_t>> transformersOrders(
    const Checkpoint& checkpoint, const std::vector<std::string_view>& names);

} // namespace ckptview
