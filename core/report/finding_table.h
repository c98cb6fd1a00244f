#pragma once

#include "core/analysis/findings.h"
#include "core/report/report.h"

namespace ckptview {

using FindingsPtr = std::shared_ptr<const std::vector<Finding>>;

/// A row for each finding. Its outline folds many of one kind into one line.
Table findingTable(const FindingsPtr& findings);
/// "2 errors, 1 note", or "No findings".
std::string findingSummary(const std::vector<Finding>& findings);

/// For people: many findings of one kind are cut down to the first few.
Report checkReport(
    const SurveyPtr& survey, const ScanResults& scan, const FindingsPtr& findings, bool listsAll);

} // namespace ckptview
