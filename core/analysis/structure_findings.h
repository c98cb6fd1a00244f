#pragma once

#include "core/analysis/findings.h"

#include <vector>

namespace ckptview {

/// What the index alone shows of the files: damage, what is missing, stale or unread, and what Python
/// would import.
std::vector<Finding> structureFindings(const Survey& survey);

} // namespace ckptview
