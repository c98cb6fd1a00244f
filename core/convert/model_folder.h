#pragma once

#include "core/convert/plan.h"

#include <string>
#include <string_view>

namespace ckptview {

/// What makes a folder of converted weights one that from_pretrained loads.

/// The name that the model's library looks for, such as "model.safetensors".
std::string weightsNameFor(const Plan& plan);

/// Adds the config, made true to the plan's tensors, and the tokenizer's files. It reads the config and
/// lists the folders. Throws Error.
void addCompanions(Plan& plan);

/// The config of one of the survey's networks; absent if it has none.
Value configOf(const Survey& survey, const std::string& networkPath, std::string_view key = "config");

} // namespace ckptview
