#pragma once

#include "core/analysis/findings.h"

#include <vector>

namespace ckptview {

/// Where the weights contradict their config.json, and where one block lacks what the others have.
std::vector<Finding> configFindings(const Survey& survey);

} // namespace ckptview
