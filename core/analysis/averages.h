#pragma once

#include "core/analysis/networks.h"

#include <string>
#include <string_view>
#include <vector>

namespace ckptview {

/// Whether a path or key has a word such as "ema".
bool namesAnAverage(std::string_view path);

/// An average that shares one dict with the weights.
struct InnerAverage {
    /// Such as "model_ema.", or mmcv's "ema_".
    std::string prefix;
    std::vector<TensorId> tensors;
    /// The names of the weights that they average, where the keys do not keep those; else empty.
    std::vector<std::string> names;
};
/// Takes the averages out of `tensors`, the entries of the dict at `owner`. A prefix alone proves
/// nothing, since a layer may be called "ema_attention": what it leads must mirror the other tensors.
std::vector<InnerAverage> takeInnerAverages(
    const Checkpoint& checkpoint, std::string_view owner, std::vector<TensorId>& tensors);

/// Lightning and mmengine save the average where the model usually is, and the trained weights aside.
void markSwappedAverages(const Checkpoint& checkpoint, std::vector<Network>& networks);

/// Whether all that is left of an average is its bookkeeping.
bool holdsOnlyCounters(const Checkpoint& checkpoint, const std::vector<TensorId>& tensors);

} // namespace ckptview
