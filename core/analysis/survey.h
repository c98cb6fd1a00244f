#pragma once

#include "core/analysis/groups.h"
#include "core/analysis/roles.h"
#include "core/analysis/trace.h"
#include "core/analysis/training_state.h"

#include <map>
#include <mutex>

namespace ckptview {

struct SurveyOptions {
    /// The path of the network to take as the model.
    std::optional<std::string> model;
    std::optional<unsigned> depth;
    RuleSetPtr rules;
    View view = View::Decoded;
};

struct TensorFacts {
    Role role = Role::Other;
    /// Parameter or Buffer for a tensor of any network, chosen or not; otherwise as `role`.
    Role part = Role::Other;
    /// It is tied to a tensor that is already counted.
    bool isRepeat : 1 = false;
    /// It holds packed codes under a float's dtype, so its values mean nothing.
    bool isDisguised : 1 = false;
    /// With `slot`: it is an average of squares.
    bool holdsSquares : 1 = false;
    /// Its position in the model's tensors, or kNoTensor.
    std::uint32_t modelIndex = kNoTensor;
    std::string_view reason;
    /// For an optimizer's state tensor.
    const Slot* slot = nullptr;
    /// With `slot`: what it is to its parameter, such as "exp_avg".
    std::string_view stateKey;
    /// In the stored view, the decoded weight that it is a part of: a tensor of Survey::decoded.
    const Tensor* partOf = nullptr;
};

/// With tied tensors counted once.
struct ModelTotals {
    std::uint64_t parameters = 0;
    std::uint64_t buffers = 0;
    std::uint64_t parameterBytes = 0;
    std::uint64_t sizeBytes = 0;
};

/// Without activations. An estimate is absent where the counts do not allow it.
struct MemoryEstimate {
    std::uint64_t inferenceBytes = 0;
    /// Weights, gradients and Adam's two moments.
    std::optional<std::uint64_t> trainingBytes;
    /// Weights, gradients and the state that the file's optimizer holds.
    std::optional<std::uint64_t> ownOptimizerBytes;
    /// Float32 weights, gradients and two moments, and a 16-bit copy: 18 bytes a parameter.
    std::optional<std::uint64_t> mixedPrecisionBytes;
};

/// What a checkpoint's index means. Reads no tensor data beyond single numbers.
struct Survey {
    Survey() = default;
    Survey(const Survey&) = delete;
    Survey& operator=(const Survey&) = delete;

    /// In the view that `options` name.
    CheckpointPtr checkpoint;
    /// In the decoded view, whichever that is.
    CheckpointPtr decoded;
    SurveyOptions options;
    /// All that could be the model; never empty.
    std::vector<Network> networks;
    std::size_t chosenNetwork = 0;
    /// By tensor.
    std::vector<TensorFacts> facts;
    ModelTotals totals;
    std::vector<Tally> dtypes;
    /// In the order of Role, with tied tensors counted once.
    std::vector<Tally> roles;
    /// The model's quantized weights by scheme, as decoded in either view.
    std::vector<Tally> quantization;
    Grouping grouping;
    MemoryEstimate memory;
    TrainingState training;
    /// For a trace, a record for each of the model's tensors, which are in order of execution.
    std::vector<TraceRecord> trace;
    std::vector<std::string> warnings;
    /// Why the stored elements are not the model's parameters, as a clause; else empty.
    std::string_view whyCountsMislead;

    /// Each slot's step, group after group; blank where it has none. The first call reads them all.
    const std::vector<Datum>& stepsOf(const Optimizer& optimizer) const;
    /// The highest of them.
    std::optional<double> stepOf(const Optimizer& optimizer) const;

    /// Whether the stored and the decoded view differ.
    bool hasTwoViews() const { return decoded->decoding.stored != nullptr; }

    /// Has no tensors in a file without a model.
    const Network& model() const { return networks[chosenNetwork]; }
    bool hasModel() const { return !model().tensors.empty(); }
    /// Null outside the model.
    const std::string* nameOf(TensorId id) const
    {
        return facts[id].modelIndex == kNoTensor ? nullptr : &model().names[facts[id].modelIndex];
    }

private:
    mutable std::mutex m_stepsMutex;
    mutable std::map<const Optimizer*, std::vector<Datum>> m_steps;
};

using SurveyPtr = std::shared_ptr<const Survey>;

/// Takes a checkpoint in either view, and surveys it in the one that `options` name. Throws Error if
/// `options.model` names nothing.
SurveyPtr surveyOf(const CheckpointPtr& checkpoint, SurveyOptions options = {});

/// The survey itself if it has that view already, or if there is only one.
SurveyPtr inView(const SurveyPtr& survey, View view);

/// Whether the file is what one rank of a DeepSpeed job saved.
bool isDeepSpeedRank(const Checkpoint& checkpoint);

/// The tensor that a user means by a path, or else by a name in the model. Throws an Error that
/// names the file if there is none.
TensorId findTensor(const Survey& survey, const std::string& pathOrName);

} // namespace ckptview
