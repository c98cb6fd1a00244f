#pragma once

#include "core/analysis/survey.h"

#include <cstdint>
#include <optional>
#include <string>

namespace ckptview {

/// The shape of a model as its config.json or its GGUF metadata describes it.
struct Architecture {
    using Figure = std::optional<std::uint64_t>;

    std::string family;
    /// The first of the config's `architectures`.
    std::string className;
    /// The encoder's, where there are two stacks.
    Figure layers;
    Figure decoderLayers;
    Figure hidden;
    Figure feedForward;
    Figure heads;
    Figure kvHeads;
    Figure vocabulary;
    Figure context;
    Figure imageSize;
    Figure patchSize;
    Figure classes;
    Figure experts;
    Figure chosenExperts;
    /// All but the routed experts that a token does not choose.
    Figure activeParameters;
    /// At 2 bytes a value. Absent for a model that generates nothing, or caches something else.
    Figure kvCacheBytesPerToken;
    std::optional<bool> isHeadTied;
    /// The figures are those of the language model inside a larger one.
    bool isOfTextPart = false;
};

std::optional<Architecture> architectureOf(const Survey& survey);

} // namespace ckptview
