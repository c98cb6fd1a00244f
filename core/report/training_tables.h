#pragma once

#include "core/analysis/survey.h"
#include "core/report/table.h"

namespace ckptview {

/// A row for each setting, and a column for each group of each optimizer.
Table paramGroupTable(const TrainingState& training);
/// Each group's parameters, with their state tensors.
Table slotTable(const SurveyPtr& survey);
Table schedulerTable(const TrainingState& training);
/// Unknown where the optimizer does not list its parameters, and has no state that shows them.
Datum tensorCountOf(const Optimizer& optimizer, const ParamGroup& group);
Table scalerTable(const TrainingState& training);
/// Epoch, step and the other numbers that the trainer saved.
Table progressTable(const TrainingState& training);

Datum::Map trainingJson(const TrainingState& training);

} // namespace ckptview
