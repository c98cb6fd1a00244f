#pragma once

#include "core/analysis/survey.h"

#include <vector>

namespace ckptview {

/// Every tensor, in the order that people expect. That is the file's own, unless it sorted its keys:
/// then it is the order of the modules where the family is known, and else has 2 before 10.
std::vector<TensorId> readingOrder(const Survey& survey);

} // namespace ckptview
