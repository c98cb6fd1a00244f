#pragma once

#include "core/analysis/survey.h"
#include "core/weights/low_rank.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ckptview {

/// One layer's factors. The ids are the adapter's own.
struct AdapterLayer {
    /// The plain layer, without `.weight`, or the parameter of stacked experts. kohya's files have
    /// underscores for its dots.
    std::string name;
    /// A, [r, in].
    TensorId down = kNoTensor;
    /// B, [out, r].
    TensorId up = kNoTensor;
    TensorId bias = kNoTensor;
    TensorId magnitudes = kNoTensor;
    /// Where alpha is a tensor, which is read only when it is needed.
    TensorId alphaTensor = kNoTensor;
    std::optional<double> alpha;
    std::uint64_t rank = 0;
    /// How many experts' factors A and B hold; 0 for an ordinary layer.
    std::uint64_t experts = 0;
    bool isEmbedding = false;
    /// rsLoRA divides by the root of the rank.
    bool isStabilized = false;

    std::string weightName() const { return experts > 0 ? name : name + ".weight"; }
};

/// A tensor that an adapter holds whole, such as a new head.
struct WholeTensor {
    std::string name;
    TensorId id = kNoTensor;
};

/// What the index of a LoRA, or of another of peft's adapters, means.
struct Adapter {
    CheckpointPtr checkpoint;
    /// "LoRA", "rsLoRA" or "DoRA"; of any other, its own name.
    std::string kind;
    bool isLora = false;
    /// The config's, or else those of the commonest layer.
    std::optional<std::uint64_t> rank;
    std::optional<double> alpha;
    /// The layers' short names, sorted.
    std::vector<std::string> targets;
    /// The model that it was trained on, if it says.
    std::string base;
    /// In natural order.
    std::vector<AdapterLayer> layers;
    std::vector<WholeTensor> whole;
    /// The file is a model with its adapter's layers in it, as a training loop saves one.
    bool holdsBase = false;
    /// Why neither its updates nor a merge are computed, as a clause; else empty.
    std::string obstacle;
    /// What was assumed, as a sentence; else empty.
    std::string assumption;

    /// These two are for an adapter without an obstacle, and throw FormatError if a value cannot be read.
    double alphaOf(const AdapterLayer& layer) const;
    /// For a weight of [out, in]: one, or one for each expert.
    std::vector<LowRank> factorsOf(const AdapterLayer& layer) const;
};

/// Nothing unless the survey's model is an adapter, or has an adapter's layers. Reads one number at most.
std::optional<Adapter> adapterOf(const Survey& survey);

/// The size of one layer's update, (alpha / r) B A; for a DoRA, before its rows are rescaled.
struct AdapterUpdate {
    /// The plain model's weight.
    std::string name;
    /// The layer's B, in the adapter's checkpoint.
    TensorId tensor = kNoTensor;
    std::uint64_t rank = 0;
    /// Of the weight.
    std::uint64_t elements = 0;
    /// These are absent where a factor cannot be read, and `note` then says why.
    std::optional<double> alpha;
    std::optional<double> norm;
    std::optional<double> rms;
    std::string note;
};

/// Reads the factors on all cores: one for each layer, or none if the adapter has an obstacle. Throws
/// Cancelled or FileChangedError.
std::vector<AdapterUpdate> updatesOf(const Adapter& adapter);

} // namespace ckptview
