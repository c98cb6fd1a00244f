#pragma once

#include "core/convert/conversion.h"
#include "core/report/report.h"

namespace ckptview {

/// A row for each tensor that is written.
Table planTable(const std::shared_ptr<const Plan>& plan);
Table leftBehindTable(const Plan& plan);

/// "62 tensors, 46.8 MB in 2 shards".
std::string planSummary(const Plan& plan);
/// "optimizer (124 tensors, 93.5 MB), epoch".
std::string leftBehindText(const Plan& plan);

/// Lists the guesses alone, or with `listsAll` every tensor. `paths` is empty before it is written.
Report conversionReport(
    const std::shared_ptr<const Plan>& plan, const std::vector<std::string>& paths, bool listsAll);

} // namespace ckptview
