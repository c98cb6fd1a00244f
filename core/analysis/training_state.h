#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

/// What a slot's name rests on, the surest first.
enum class NameBasis : std::uint8_t {
    None,
    Saved,
    /// No other parameter has its shape.
    Shapes,
    /// Right only if the optimizer took its parameters in the usual order.
    Order,
};
/// As in the JSON output; "" for None.
std::string_view nameOf(NameBasis basis);
/// As a sentence.
std::string_view reasonOf(NameBasis basis);

/// One parameter's place in an optimizer.
struct Slot {
    /// As saved in the group's `params`.
    Datum id;
    /// Empty where the file does not settle it.
    std::string name;
    NameBasis basis = NameBasis::None;
    TensorId parameter = kNoTensor;
    std::vector<TensorId> stateTensors;
    bool hasState = false;
    /// Usually a tensor, which costs a read: Survey::stepsOf() reads them when they are wanted.
    Value step;
    /// The parameter itself, where the optimizer was pickled whole.
    const Array* array = nullptr;
    /// What each of the state tensors is, where its own key does not say; else empty.
    std::vector<std::string> stateKeys;

    bool isInferred() const { return basis > NameBasis::Saved; }
};

struct ParamGroup {
    /// The saved keys, less `params`.
    Datum::Map settings;
// Qt has a macro of this name.
#pragma push_macro("slots")
#undef slots
    std::vector<Slot> slots;
#pragma pop_macro("slots")

    const Datum& setting(std::string_view key) const;
    /// The least sure among the slots that have a name.
    NameBasis namesBasis() const;
};

struct Optimizer {
    std::string path;
    /// Inferred from its keys, unless it was pickled whole; "" if unknown.
    std::string kind;
    std::string kindReason;
    /// torch.optim has a class of that name which loads it.
    bool isTorchOwn = false;
    std::vector<ParamGroup> groups;
    /// Every tensor that belongs to it.
    std::vector<TensorId> tensors;
    /// Where it counts its steps once for all parameters; else blank.
    Datum step;
    /// Of the tensors that only repeat others in the file.
    std::uint64_t copyBytes = 0;
};

struct Scheduler {
    std::string path;
    std::string kind;
    Datum::Map state;
};

struct GradScaler {
    std::string path;
    double scale = 0;
    Datum growthFactor;
    Datum backoffFactor;
    Datum growthInterval;
    Datum growthTracker;
    /// apex's, which torch.amp cannot load.
    bool isApex = false;
    /// DeepSpeed's, which only its engine loads.
    bool isDeepSpeed = false;
    /// That of Keras, TensorFlow or JAX.
    bool isOfTree = false;

    /// "2^19", or the plain number if it is no power of two.
    std::string scaleText() const;
    /// "2^19 = 524,288; doubles after 1,048 more steps without overflow".
    std::string inWords() const;
};

struct Counter {
    Datum value;
    std::string path;
};

struct TrainingState {
    std::vector<Optimizer> optimizers;
    std::vector<Scheduler> schedulers;
    std::optional<GradScaler> scaler;
    Counter epoch;
    Counter step;
    /// The trainer marked the run as over, with an epoch of -1.
    bool isFinished = false;
    /// Other single numbers that the trainer saved at this step, such as the loss.
    std::vector<std::pair<std::string, double>> metrics;
    /// Bookkeeping that a flat format or a tree keeps among the weights.
    std::vector<TensorId> otherTensors;

    /// The first group's.
    std::optional<double> learningRate() const;
};

/// Finds these by content, wherever the trainer put them. The slots are not named yet.
TrainingState findTrainingState(const Checkpoint& checkpoint);

} // namespace ckptview
