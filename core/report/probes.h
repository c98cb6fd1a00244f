#pragma once

#include "core/analysis/compare/diff.h"
#include "core/numerics/channel_norms.h"
#include "core/numerics/distribution.h"

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace ckptview {

/// A tensor to look into. It keeps its files open.
struct TensorRef {
    CheckpointPtr checkpoint;
    TensorId tensor = kNoTensor;
    /// For a side of a comparison, which may rearrange it to match the other.
    std::shared_ptr<const DiffPlan> plan;
    std::size_t row = 0;
    bool isB = false;

    const Array& array() const
    {
        return plan ? *(isB ? plan->arrayB(row) : plan->arrayA(row)) : checkpoint->array(tensor);
    }
};

/// One tensor, or A and B.
using TensorSides = std::vector<TensorRef>;

/// Those of the two that the row has.
TensorSides sidesOf(const std::shared_ptr<const DiffPlan>& plan, std::size_t row);
void verifyUnchanged(const TensorSides& sides);

// These read the values where they lie, and then check that the files have not changed.

/// A pair's histograms have the same bins.
std::vector<Distribution> distributionsOf(const TensorSides& sides);
/// Of the tensor, or of B - A.
ChannelNorms channelNormsOf(const TensorSides& sides);
std::vector<Change> largestChanges(const TensorSides& sides, std::size_t most);

struct MagnitudeSample {
    static constexpr int kBinsInDecade = 3;
    static int binOf(double size);

    /// Of the values that are finite and not zero.
    std::map<int, std::uint64_t> counts;
    std::uint64_t values = 0;
};

/// Of about a million values, evenly spread over the tensors.
MagnitudeSample sampleMagnitudes(const Checkpoint& checkpoint, const std::vector<TensorId>& tensors);

} // namespace ckptview
