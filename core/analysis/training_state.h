#pragma once

#include "core/model/checkpoint.h"

namespace ckptview {

/// One parameter's place in an optimizer.
struct Slot {
    /// As saved in the group's `params`.
    Datum id;
    /// Empty where the file does not settle it.
    std::string name;
    /// The name was worked out from shapes, not saved.
    bool isInferred = false;
    /// Why it has that name, or none.
    std::string_view reason;
    TensorId parameter = kNoTensor;
    std::vector<TensorId> stateTensors;
    bool hasState = false;
    std::optional<Datum> step;
    /// The parameter itself, where the optimizer was pickled whole.
    const Array* array = nullptr;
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
};

struct Optimizer {
    std::string path;
    /// Inferred from its keys, unless it was pickled whole; "" if unknown.
    std::string kind;
    std::string kindReason;
    std::vector<ParamGroup> groups;
    /// Every tensor that belongs to it.
    std::vector<TensorId> tensors;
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
    /// Other single numbers that the trainer saved, such as the loss.
    std::vector<std::pair<std::string, double>> metrics;
    /// Bookkeeping that a flat format keeps among the weights.
    std::vector<TensorId> otherTensors;

    /// The first group's.
    std::optional<double> learningRate() const;
};

/// Finds these by content, wherever the trainer put them. The slots are not named yet.
TrainingState findTrainingState(const Checkpoint& checkpoint);

} // namespace ckptview
