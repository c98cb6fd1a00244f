#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

/// A set of tensors that could be the model.
struct Network {
    /// What --model takes.
    std::string path;
    std::vector<TensorId> tensors;
    /// For each tensor, its key less `prefix`.
    std::vector<std::string> names;
    /// The wrappers that all keys share, such as "module.".
    std::string prefix;
    std::uint64_t elements = 0;
    bool isEma = false;
    /// Its key or its names are those of weights; otherwise it is merely the largest set of tensors.
    bool isWeights = false;
    /// It is several other networks together.
    bool isUnion = false;
    /// Why it is taken for a network.
    std::string reason;
    /// Where the trained weights are, if this is an average that stands in the model's usual place.
    std::string trainedPath;
};

/// The networks among the tensors that `isTaken` leaves, the likeliest model first.
std::vector<Network> findNetworks(const Checkpoint& checkpoint, const std::vector<bool>& isTaken);

/// Moves the wrappers that all its names start with to its prefix.
void stripWrappers(Network& network);

/// Every such tensor at or below `path`, for a choice that is none of those.
Network networkAt(const Checkpoint& checkpoint, const std::vector<bool>& isTaken, const std::string& path);

} // namespace ckptview
