#pragma once

#include "core/analysis/survey.h"
#include "core/convert/layout.h"

namespace ckptview {

/// The tensors that a conversion starts from, under the names that they have in their network.
struct Selection {
    /// The network's path.
    std::string path;
    std::string prefix;
    std::vector<TensorId> tensors;
    std::vector<std::string> names;
    /// The tensors were paired with their names by position alone.
    bool isGuess = false;
    std::vector<std::string> warnings;

    void warnOfUnaveraged(const std::vector<std::string>& plainNames);
};

Selection selectNetwork(const Network& network);
/// Every tensor of the file, named by its path with dots for slashes.
Selection selectEverything(const Checkpoint& checkpoint);
/// `network`, with each tensor replaced by its moving average where the file has one. Throws Error
/// if it has none at all.
Selection selectAverage(const Survey& survey, const Network& network);

/// The versions that torch saved with a network's state dict, under its modules' names less its prefix.
ModuleVersions moduleVersionsOf(const Checkpoint& checkpoint, const Network& network);

/// Whether the file is data rather than weights, such as a saved batch.
bool isBatch(const Survey& survey);

/// Something in the input that the output will not hold.
struct LeftBehind {
    /// A path, or a description of several.
    std::string what;
    std::uint64_t tensors = 0;
    std::uint64_t sizeBytes = 0;
};

/// What the file holds beside `selection`: other tensors by branch, and plain values.
std::vector<LeftBehind> leftBeside(const Survey& survey, const Selection& selection);

} // namespace ckptview
