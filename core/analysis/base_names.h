#pragma once

#include "core/analysis/survey.h"

#include <string>
#include <unordered_map>

namespace ckptview {

/// Finds the base's tensor for an adapter's name. Either may have a first part that the other lacks: a
/// task's "transformer.", a pipeline's "unet.".
class BaseNames {
public:
    explicit BaseNames(const Survey& base);

    /// kNoTensor if there is none, or more than one.
    TensorId find(const std::string& name) const;

private:
    /// kNoTensor where several have the spelling.
    using Index = std::unordered_map<std::string, TensorId>;

    static void add(Index& index, const std::string& key, TensorId id);

    Index m_exact;
    Index m_loose;
    Index m_inner;
};

/// kNoTensor for a model without a vocabulary.
TensorId tokenEmbeddingOf(const Survey& survey);

/// Whether the config ties the head to that embedding.
bool tiesHead(const Survey& survey);

} // namespace ckptview
