#pragma once

#include "core/analysis/survey.h"
#include "core/report/report.h"

namespace ckptview {

std::vector<Fact> factsOf(const Survey& survey);

/// Why the groups add up to more than the parameters and buffers, or "" if they do not.
std::string tiedWeightsNote(const Survey& survey);

Table groupTable(const Survey& survey);
Table crossCutTable(const Survey& survey);
Table dtypeTable(const Survey& survey);
/// A row for each scheme; none for a plain model.
Table quantizationTable(const Survey& survey);
Table roleTable(const Survey& survey);
Table memoryTable(const Survey& survey);
Table metadataTable(const Survey& survey);
Table importTable(const Survey& survey);
/// Every file of the checkpoint and of its folder, with its role or why it is ignored.
Table partTable(const Survey& survey);
/// The files side by side.
Table sizeTable(const std::vector<SurveyPtr>& surveys);

/// What the index says. `isWhole` adds the tables that are too long for a summary.
Report infoReport(const SurveyPtr& survey, bool isWhole = false);
/// The fields of `info --json`.
Datum::Map infoJson(const std::vector<SurveyPtr>& surveys);

} // namespace ckptview
