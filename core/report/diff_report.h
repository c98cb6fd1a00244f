#pragma once

#include "core/analysis/compare/diff.h"
#include "core/report/report.h"

namespace ckptview {

/// One merged tree by module; null for traces, which read best in order of execution.
std::shared_ptr<const Outline> diffOutline(const DiffPlan& plan);
/// With `kept`, the branches sum only those rows.
Table diffTable(const DiffPtr& diff, const std::shared_ptr<const Outline>& outline = nullptr,
    const std::vector<bool>& kept = {});
Sign signOf(Status status);
/// What a reader must know of how the sides were chosen and paired.
std::vector<std::string> diffNotes(const DiffPlan& plan);
Table settingTable(const std::shared_ptr<const DiffPlan>& plan);
/// For two traces: the relative error of each activation, in order of execution, and its row.
LineChart errorByDepth(const Diff& diff, std::vector<std::size_t>* rows = nullptr);

Report diffReport(const DiffPtr& diff, bool listsIdentical, bool hasPictures = false);
/// The fields of `diff --json` beside its two tables.
Datum::Map diffJson(const Diff& diff);

} // namespace ckptview
