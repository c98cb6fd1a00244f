#pragma once

#include "core/formats/torch/torch_zip_reader.h"

namespace ckptview {

/// Whether an archive with a data.pkl also holds code, as torch.jit.save writes it.
bool isTorchScript(const ZipIndex& zip);
/// The root module stands for its state_dict. Weights that freezing has folded into the code follow
/// under the names that the code uses: CONSTANTS.c0, CONSTANTS.c1, ...
Parsed readTorchScript(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint);

} // namespace ckptview
