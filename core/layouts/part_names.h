#pragma once

#include "core/layouts/listing.h"
#include "core/model/part.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ckptview {

// What a file's name says of it, whichever trainer wrote it.

/// Up to the first dot.
std::string stemOf(std::string_view path);
/// "optimizer_1" as "optimizer": Accelerate numbers its second model, and each rank its random state.
std::string_view withoutSerial(std::string_view stem);

/// The role of a file that trainers save beside the weights; nothing for any other.
std::optional<PartRole> sideFileRole(std::string_view name);

/// One of the names under which Hugging Face's libraries look for weights.
struct WeightsName {
    /// Such as "model" or "pytorch_model".
    std::string stem;
    /// Such as "fp16"; empty for the full weights.
    std::string variant;
    bool isSafetensors = false;
    bool isIndex = false;
    bool isShard = false;
};
std::optional<WeightsName> weightsNameOf(std::string_view name);

/// The name of a shard without its number and count, or that of their index without ".index.json".
std::string unshardedName(std::string_view name);

/// Whether it is what save_pretrained called a model's weights for TensorFlow or Flax, or their index.
bool isPortedWeightsName(std::string_view name);
/// Whether it has the extension of Keras, TensorFlow or Flax, or of an archive. Beside weights of another
/// kind, such a file is mostly an export of them, or data.
bool isGuestName(std::string_view name);
/// Whether the file marks a folder of Orbax's, whose files lie deeper than those of other checkpoints.
bool isOrbaxMark(std::string_view name);
constexpr int kLevelsOfOrbax = 10;
/// Whether a number stands in it, outside its extension.
bool hasSerial(std::string_view name);

bool hasCheckpointExtension(std::string_view name);
/// Whether it is named like weights of any framework, ours to read or not.
bool isNamedLikeWeights(std::string_view name);
/// Whether it is a file that could be opened by itself. One that is named like a checkpoint counts
/// even if it is empty or damaged.
bool looksLikeCheckpoint(const Listing& folder, const Entry& entry);

} // namespace ckptview
