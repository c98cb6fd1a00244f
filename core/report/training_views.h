#pragma once

#include "core/analysis/adam_update.h"
#include "core/analysis/schedule.h"
#include "core/report/curve_chart.h"
#include "core/report/layer_map.h"
#include "core/report/report.h"

#include <memory>
#include <string>
#include <vector>

namespace ckptview {

/// The optimizers' settings, sorted by how much they tell.
struct GroupSettings {
    /// A row for each group, and a column for each setting in which they differ.
    Table groups;
    /// The settings that all groups share, those at their default last.
    Table shared;
    std::size_t defaults = 0;
};

GroupSettings groupSettingsOf(const TrainingState& training);

/// With a mark at the present step. It has no series if the schedule has no lines.
CurveChart scheduleChart(const Schedule& schedule);
/// A row for each step of each line; the reasons for the schedules without lines are its empty text.
Table scheduleTable(std::vector<Schedule> schedules);

/// Its name, or else its place in the optimizer.
std::string nameOfUpdate(const AdamUpdates& updates, std::size_t row);
Table adamUpdateTable(const std::shared_ptr<const AdamUpdates>& updates);

enum class UpdateMeasure : std::uint8_t { Relative, Absolute, PerRate };

/// Against the weights, unless the rate is zero or most of them are not known.
UpdateMeasure usualMeasureOf(const AdamUpdates& updates);

/// Its items are known by their positions among the updates.
LayerGridPtr adamUpdateGrid(const AdamUpdates& updates);
LayerMapPtr adamUpdateMap(const std::shared_ptr<const AdamUpdates>& updates, LayerGridPtr grid,
    UpdateMeasure measure, LayerMap::Scaling scaling);

/// Where the run stood, what drove it, and its first metrics.
std::vector<std::vector<Fact>> trainingFacts(
    const TrainingState& training, const std::vector<Schedule>& schedules);

/// What the names of the optimizers' parameters rest on, as a sentence; "" if there are none to name.
std::string namesBasisText(const TrainingState& training);

} // namespace ckptview
