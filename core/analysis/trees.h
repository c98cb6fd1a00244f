#pragma once

#include "core/analysis/networks.h"
#include "core/analysis/training_state.h"

#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// Whether it is of Keras, TensorFlow or JAX, whose models are nested trees and not flat state dicts.
bool isTree(const Checkpoint& checkpoint);

/// A tensor's path less what only its container adds: nnx's "/value", TensorFlow's ":0".
std::string_view plainPathOf(const Checkpoint& checkpoint, TensorId id);

/// A path as a tensor's name: with dots, and without the collections that Flax puts above or among modules.
std::string treeName(std::string_view path);

/// What the level above it makes of a JAX tensor: Parameter, Buffer or Nothing.
Declared collectionOf(const Checkpoint& checkpoint, TensorId id);

/// Adds the counters, seeds and metrics to `state.otherTensors`, and takes the step and the loss scale from
/// them.
void addTreeBookkeeping(const Checkpoint& checkpoint, TrainingState& state);

/// As findNetworks(). Batch statistics join the parameters that they lie beside.
std::vector<Network> treeNetworks(const Checkpoint& checkpoint, const std::vector<bool>& isTaken);

} // namespace ckptview
