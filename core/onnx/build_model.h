#pragma once

#include "core/analysis/survey.h"

namespace ckptview {

struct OnnxBuildOptions {
    std::string graphPath;
    std::string outputPath;
    /// Where "from" is looked up; may be null.
    SurveyPtr weights;
    bool overwrite = false;
    /// From this size on, tensors go to a file of their own. Protobuf cannot parse 2 GiB.
    std::uint64_t externalFromBytes = (2ULL << 30) - (1 << 20);
};

struct OnnxBuildResult {
    std::size_t nodes = 0;
    std::size_t tensors = 0;
    /// Of both files.
    std::uint64_t sizeBytes = 0;
    /// Empty if the model holds all its tensors.
    std::string dataPath;
    std::vector<std::string> warnings;
};

/// Writes the ONNX model that a graph file describes, in bounded memory, and reads it back before
/// it takes the output's place. Throws an Error that names the file and the cause.
OnnxBuildResult buildOnnxModel(const OnnxBuildOptions& options);

} // namespace ckptview
