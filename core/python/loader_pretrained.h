#pragma once

#include "core/python/loader_parts.h"

namespace ckptview::loader {

/// The snippets for models that only their own library can put together.

/// Whether its weights are of use only once decoded or merged.
bool needsDecoding(const Survey& survey);

/// Leaves the model in `model`, through from_pretrained, if it is a peft adapter, or a model of transformers
/// whose saved tensors are not those of its layers. Otherwise writes nothing, and returns false.
bool addPretrainedModel(PythonScript& script, const Survey& survey);

/// The same for a LoRA of kohya or Diffusers, which goes into `pipeline`.
bool addPipelineAdapter(PythonScript& script, const Survey& survey);

} // namespace ckptview::loader
