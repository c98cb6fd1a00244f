#pragma once

#include "core/analysis/compare/diff.h"
#include "core/analysis/runs/run.h"

#include <cstdint>
#include <functional>

namespace ckptview {

// How many bytes a piece of work takes from servers, at most. They go by the indexes, and contact nothing.

/// The bytes of these tensors, or of all its files, that lie at an address.
std::uint64_t remoteBytesOf(const Checkpoint& checkpoint, const std::function<bool(TensorId)>& wants = {});
/// The same, but 0 where the host works on the values.
std::uint64_t bytesToScan(const Checkpoint& checkpoint, const std::function<bool(TensorId)>& wants = {});

/// Whether one host holds both, and so compares them itself.
bool areOnOneHost(const Checkpoint& a, const Checkpoint& b);
std::uint64_t bytesToCompare(const DiffPlan& plan);

/// For the checkpoints that lack measures.
std::uint64_t bytesToMeasure(const Run& run);
/// For one tensor along a run. This one opens a checkpoint's index, to learn the tensor's size.
std::uint64_t bytesToFollow(const Run& run, const std::string& tensor);
/// For the distance between two runs.
std::uint64_t bytesToSetApart(const Run& a, const Run& b);

} // namespace ckptview
