#pragma once

#include "core/analysis/framework_names.h"
#include "core/convert/layout.h"
#include "core/convert/selection.h"
#include "core/io/error.h"

namespace ckptview {

struct ConvertOptions {
    Target target = Target::Safetensors;
    /// For floating tensors.
    std::optional<DType> dtype;
    /// The path of one of the survey's networks; by default its model.
    std::optional<std::string> network;
    bool takesAverage = false;
    /// Every tensor of the file, by path.
    bool takesAll = false;
    /// Patterns on the names in the input; "" does nothing.
    std::string filter;
    std::string exclude;
    bool keepsPrefix = false;
    Naming naming = Naming::Unchanged;
    /// Each is "REGEX=REPLACEMENT". They apply in order, after `naming` and `keepsPrefix`.
    std::vector<std::string> renames;
    bool skipsDamaged = false;
    /// 0 for one file.
    std::uint64_t maxShardBytes = 0;
    /// The output is a folder for from_pretrained, with the config and the tokenizer.
    bool makesFolder = false;
};

struct PlannedFile {
    /// A run of the plan's tensors.
    std::size_t first = 0;
    std::size_t count = 0;
    Layout layout;
};

/// A file that goes into a model's folder beside the weights.
struct Companion {
    std::string name;
    Location source;
    /// Written in place of the source's bytes, unless it is empty.
    std::string text;
};

/// What a conversion will write, worked out from the index alone.
struct Plan {
    SurveyPtr survey;
    ConvertOptions options;
    /// The path of the network that is taken.
    std::string sourcePath;
    std::vector<OutputTensor> tensors;
    /// One, or the shards; none if there are problems.
    std::vector<PlannedFile> files;
    std::vector<Companion> companions;
    std::vector<LeftBehind> leftBehind;
    std::vector<std::string> warnings;
    ModuleVersions moduleVersions;
    /// Why it cannot be written.
    std::vector<Problem> problems;

    std::span<const OutputTensor> tensorsOf(const PlannedFile& file) const
    {
        return std::span(tensors).subspan(file.first, file.count);
    }
    /// Without the index of shards.
    std::uint64_t sizeBytes() const;
    std::size_t guessCount() const;
};

/// Reads nothing but a folder's config, and does not throw for bad options: they become problems.
/// `corrupt` are tensors that proved damaged on reading.
Plan planConversion(SurveyPtr survey, ConvertOptions options, const std::vector<TensorId>& corrupt = {});
/// One tensor as .npy. A float type that NumPy lacks is widened, which is exact.
Plan planTensor(SurveyPtr survey, TensorId id);

/// What a plan writes for the output `path`: that file, or the shards and then their index; in a folder,
/// the companions follow.
std::vector<std::string> outputPathsOf(const Plan& plan, const std::string& path);
/// The one file of weights, or the name that the shards' are made from.
std::string weightsPathOf(const Plan& plan, const std::string& path);

/// The index that transformers reads, for the paths above.
std::string shardIndexOf(const Plan& plan, const std::vector<std::string>& paths);

} // namespace ckptview
