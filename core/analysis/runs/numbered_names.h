#pragma once

#include "core/analysis/runs/run.h"
#include <string_view>
#include <vector>
#include <optional>
#include <cstdint>

namespace ckptview {

/// Orbax and Flax name a checkpoint after its step: "1000", "checkpoint_1000".
std::optional<std::uint64_t> stepInJaxName(std::string_view name);

bool isKerasName(std::string_view name);
/// Keras saves no epoch. Its ModelCheckpoint writes it into the name counting from 1, and its logs count from 0.
void placeKerasEpochs(std::vector<RunPoint>& points);

} // namespace ckptview
