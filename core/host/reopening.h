#pragma once

#include "core/remote/store_errands.h"
#include "core/report/errands.h"
#include "core/report/slice.h"

#include <memory>
#include <string>

namespace ckptview {

// What the other end has open, opened here from its recipe. They throw FileChangedError if the files are no
// longer those, and an Error that names both versions of the program if it reads them differently.

CheckpointPtr checkpointFrom(const CheckpointRecipe& recipe);
std::shared_ptr<Comparison> comparisonFrom(const PlanRecipe& recipe);
TensorSides sidesFrom(const SidesRecipe& recipe);
/// Checks that they have one shape.
TensorSides matchingSidesFrom(const SidesRecipe& recipe);
/// Checks that the window lies inside it.
Slice sliceFrom(const WindowRequest& request);
FilePtr fileFrom(const std::string& path, const FileIdentity& version);
void verifyVersions(const std::map<std::string, FileIdentity>& versions);

/// Opens the checkpoint, and reads what the other end will read of it before any value.
Rehearsal rehearseOpening(const std::string& path);

} // namespace ckptview
