#pragma once

#include "core/model/datum.h"

#include <string_view>

namespace ckptview {

/// Whether an optimizer of torch.optim has this value for the setting unless it is told otherwise.
/// The kind "Keras" stands for the usual optimizers of that library.
/// Never true of the learning rate, which is always worth seeing.
bool isOptimizerDefault(std::string_view kind, std::string_view key, const Datum& value);

} // namespace ckptview
