#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace ckptview {

/// A kind of name that frameworks give a meaning to. Each framework's file lists its own.
enum class Term : std::uint8_t {
    /// A part of a tensor's name that a wrapper of the model adds, such as "module".
    Wrapper,
    /// The same for an adapter's wrappers, which the adapter's own loader needs.
    AdapterWrapper,
    /// The tensors that peft adds to a layer, in the order of its parameters.
    AdapterModule,
    /// A key of an adapter's metadata that names its base, the best first.
    BaseModelKey,
    /// The first part of a name in the adapter of a diffusion pipeline.
    PipelineNetwork,
    /// "TASK=CLASS": the class of transformers for peft's `task_type`.
    TaskClass,
    /// A key under which trainers save the model, and a word that makes a key like one.
    ModelKey,
    ModelWord,
    /// A word in the key or the file name of an optimizer.
    OptimizerWord,
    /// The last part of the name of a layer's tensor.
    WeightName,
    Buffer,
    RunningStatistic,
    RunningVariance,
    /// The last part of the name of a tensor that packs several values into an element, or scales them.
    PackedWeight,
    /// A key of a config, or of a file's metadata, that holds only while the weights are quantized.
    QuantizationKey,
    QuantizationMetadata,
    /// A word in the name of a moving average, and the bookkeeping that one keeps.
    AverageWord,
    AverageCounter,
    /// "KEY=OTHER": where the root has KEY and OTHER, the model's key holds the average and KEY the
    /// trained weights.
    SwappedAverage,
    /// A word in the key of a random generator's state, or of a dataset's statistics.
    RandomWord,
    StatisticsWord,
    /// A word in the key of a configuration, in which "epoch" is a plan and not where the run stood.
    ConfigurationWord,
    /// A key that holds what a trainer logged, or how far its loops are.
    LogKey,
    /// Best first.
    EpochKey,
    StepKey,
    /// "KEY=KIND": the first of these keys that a scheduler has tells its kind.
    SchedulerKey,
    /// A scheduler's own count of its steps.
    SchedulerCounter,
    /// A key of a param group that says nothing of the optimizer's kind.
    GroupBookkeeping,
    /// An optimizer's state that is an average of squares.
    SecondMoment,
    /// The moments of an optimizer that is known to be Adam, and the one that amsgrad adds.
    AdamMean,
    AdamSquares,
    AdamLargest,
    /// State that has the shape of the parameter's rows, or of its columns.
    RowFactor,
    ColumnFactor,
    /// "PREFIX=KIND": state that a flat format keeps among the weights, as PREFIX + the parameter's name.
    FlatState,
    /// Those prefixes that no layer is called, and those that one may well be.
    FlatSureState,
    FlatPlainState,
    /// The single numbers of such a file: an optimizer's, and the trainer's.
    FlatSetting,
    FlatCounter,
    /// A key of metadata that sums the file's bytes, and would be wrong in any other file.
    ContentHash,
    /// A key at the root of one rank's file.
    RankKey,
    /// The last part of the name of a rank's flattened parameters, without any number.
    FlatShard,
    /// The stem of a file of weights that a library loads by its name.
    WeightsStem,
    /// "STEM=ROLE": a file that a trainer saves beside the weights, in JSON or as a checkpoint.
    SideJson,
    SideFile,
    TokenizerFile,
    /// "OLD=NEW": the ends of two names that the framework loads as one.
    OlderName,
    /// "MINDSPORE=TORCH".
    MindSporeName,
    /// Words in a metric's name.
    LowerIsBetter,
    HigherIsBetter,
    AccuracyWord,
    ValidationWord,
    /// A word that makes a name with "loss" in it something else: the best so far, a scale, a weight.
    NotALoss,
    /// A setting that changes from run to run without being chosen: a counter, a result, an output's path.
    NotASetting,
    /// The key of a number, or of several, that was chosen and not measured.
    NotAMetric,
    /// For a pickle's imports: a module of Python's own, a "module.name" that only rebuilds data, and a
    /// package whose classes act on the system when they are constructed.
    StandardModule,
    DataConstructor,
    ActingPackage,
    /// Attributes of an estimator: what its fitting noted on the way, what means "none" by NaN, and what
    /// describes its data.
    FittingRecord,
    HoldsGaps,
    EstimatorBuffer,
    /// "OWN=TORCH": the last part of a tensor's name in Keras, TensorFlow or JAX.
    PortableName,
    /// "ONE=OTHER": two names that Keras's formats have for one layer inside another.
    InnerLayerName,
    /// The last part of the name of a tensor that lies as [..., in, out].
    KernelName,
    /// A level of a JAX tree that holds the parameters, the buffers, either of them, or an optimizer's state.
    ParameterTree,
    BufferTree,
    StateTree,
    OptimizerTree,
    /// A level of such state that wraps another transformation's, or holds its settings.
    OptimizerField,
    /// The terms from here on hold only in those three frameworks' trees. A level that holds no weights.
    TreeBookkeeping,
    /// An optimizer's count of its steps, its rate, its state for each parameter, and such state that is
    /// squares.
    TreeCounter,
    TreeRate,
    TreeSlot,
    TreeSecondMoment,
    /// "KEY+KEY=KIND": the first whose keys an optimizer has tells its kind.
    TreeOptimizer,
    /// The end of the path of a loss scale.
    LossScale,
    /// In a TensorFlow checkpoint by name: a variable's state, an optimizer's number, a variable's average.
    NamedSlot,
    NamedSetting,
    NamedAverage,
    Count,
};

bool isTerm(Term term, std::string_view name);
/// Whether any word of `text` is one.
bool hasTerm(Term term, std::string_view text);

struct TermEntry {
    std::string_view name;
    /// What follows "=", if anything.
    std::string_view meaning;
};
/// In the order of the frameworks, and of each one's list.
std::span<const TermEntry> entriesOf(Term term);
/// The position in entriesOf().
std::optional<std::size_t> rankOf(Term term, std::string_view name);
/// What follows "=" in the entry for `name`; nothing if there is no such entry.
std::optional<std::string_view> meaningOf(Term term, std::string_view name);

/// An optimizer's class is not saved, so it is told by its keys. Each field is a list with spaces.
struct OptimizerSignature {
    std::string_view kind;
    /// All of these are in its groups or its state.
    std::string_view telling;
    /// Every key that some release of it has.
    std::string_view groupKeys;
    std::string_view stateKeys;
    bool isTorchOwn = false;
};
std::span<const OptimizerSignature> optimizerSignatures();

struct KerasOptimizer {
    std::string_view kind;
    /// The runs of its variables, with spaces between. "a+b" alternate, and "a?setting" is there if that is
    /// on.
    std::string_view runs;
};

std::span<const KerasOptimizer> kerasOptimizers();

} // namespace ckptview
