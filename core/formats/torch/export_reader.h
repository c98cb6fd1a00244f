#pragma once

#include "core/formats/torch/torch_zip_reader.h"

namespace ckptview {

/// The folder of the torch.export archive (.pt2) in `zip`, if it is one.
std::optional<std::string> torchExportFolder(const ZipIndex& zip);
/// A program's state_dict and constants make one dict; of several programs, each has its own.
Parsed readTorchExport(const Input& input, const TorchArchive& archive, Checkpoint& checkpoint);

} // namespace ckptview
