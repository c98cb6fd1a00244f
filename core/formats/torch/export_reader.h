#pragma once

#include "core/formats/torch/torch_zip_reader.h"

namespace ckptview {

/// An archive of torch.export (.pt2).
bool isTorchExport(const ZipIndex& zip);
/// A program's state_dict and constants make one dict; of several programs, each has its own.
Parsed readTorchExport(const Input& input, const ZipIndex& zip, Checkpoint& checkpoint);

} // namespace ckptview
