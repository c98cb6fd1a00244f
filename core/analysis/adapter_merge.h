#pragma once

#include "core/analysis/adapter.h"

#include <array>

namespace ckptview {

/// The base with the adapter merged in, in the decoded view and with the base's other options. An adapter
/// that the base had is left out. Reads no weights. Throws an Error that names the adapter, and a tensor
/// that does not fit.
SurveyPtr withAdapter(const SurveyPtr& base, const CheckpointPtr& adapter);

/// The checkpoint of the adapter that is merged into this one; else null.
CheckpointPtr mergedAdapterOf(const Checkpoint& checkpoint);

/// Whether an adapter has changed, replaced or added this tensor.
bool isAdapted(const Checkpoint& checkpoint, TensorId id);

/// Whether an adapter has made two weights of a tied head and embedding.
bool hasUntiedHead(const Survey& survey);

/// The sides to compare. Where one is an adapter alone and the other a model, that side becomes the model
/// with the adapter merged in, under the adapter's path. Throws as withAdapter does.
std::array<SurveyPtr, 2> sidesToCompare(const SurveyPtr& a, const SurveyPtr& b);

} // namespace ckptview
