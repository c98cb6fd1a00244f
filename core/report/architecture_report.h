#pragma once

#include "core/analysis/architecture.h"
#include "core/report/report.h"

#include <vector>

namespace ckptview {

/// The headline figures that the architecture has.
std::vector<Fact> architectureFacts(const Architecture& architecture);
/// One row, with the keys of `info --json`; no row without an architecture.
Table architectureTable(const Survey& survey);

} // namespace ckptview
