#pragma once

#include "core/analysis/runs/run.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace ckptview {

/// Orbax and Flax name a checkpoint after its step: "1000", "checkpoint_1000".
std::optional<std::uint64_t> stepInJaxName(std::string_view name);

bool isKerasName(std::string_view name);
/// Keras saves no epoch. Its ModelCheckpoint writes it into the name counting from 1, and its logs count from
/// 0.
void placeKerasEpochs(std::vector<RunPoint>& points);

/// The step that Keras and TensorFlow save is mostly the optimizer's, which starts afresh with a new one,
/// while the numbers in their names go on. Where that has happened, this orders the points by those and
/// returns true.
bool orderByRisingNames(std::vector<RunPoint>& points);

} // namespace ckptview
