#include "core/report/file_report.h"

#include "core/analysis/adapter_merge.h"
#include "core/analysis/traffic.h"
#include "core/report/finding_table.h"
#include "core/report/info_report.h"
#include "core/report/overview_report.h"
#include "core/report/tensor_table.h"
#include "core/report/training_views.h"
#include "core/report/treemap.h"

#include <fmt/format.h>

#include <memory>
#include <utility>
#include <vector>

namespace ckptview {
namespace {

void addOverviewPictures(Report& report, const SurveyPtr& survey, const ScanResultsPtr& scan)
{
    const auto byKind = treemapByKind(*survey);
    report.treemap = kindsSayMore(*byKind) && !survey->options.rules && !survey->options.depth
        ? byKind
        : treemapByGroup(*survey);
    report.tables.push_back(kindTable(byKind));
    report.layerMap = updateMap(survey, false, LayerMap::Scaling::Shared);
    if (!report.layerMap) {
        report.layerMap = statisticMap(survey, scan, parameterGrid(*survey),
            scan ? LayerStatistic::LargestMagnitude : LayerStatistic::Elements,
            scan ? LayerMap::Scaling::EachRow : LayerMap::Scaling::Shared);
    }
    if (scan && scan->isComplete) {
        report.magnitudes = std::make_shared<const Magnitudes>(magnitudesOf(*survey, *scan));
    }
}

void addSchedules(Report& report, std::vector<Schedule> schedules)
{
    for (const auto& schedule : schedules) {
        report.paragraphs.push_back(fmt::format("Learning rate, by {}: {}", schedule.path, schedule.remark));
        if (!schedule.lines.empty()) {
            report.curveCharts.push_back(scheduleChart(schedule));
            report.curveCharts.back().title += schedules.size() > 1 ? ", " + schedule.path : "";
        }
    }
    if (!report.curveCharts.empty()) {
        report.tables.push_back(scheduleTable(std::move(schedules)));
    }
}

} // namespace

Report fileReport(const SurveyPtr& survey, const ScanResultsPtr& scan)
{
    auto report = infoReport(survey, true);
    const auto findings = std::make_shared<const std::vector<Finding>>(findingsOf(*survey, scan.get()));
    const bool isOpen = findings->empty() && (!scan || !scan->isComplete);
    report.paragraphs.insert(report.paragraphs.begin(),
        (isOpen ? "The values are not all checked" : findingSummary(*findings)) + ". "
            + coverageOf(*survey, scan.get()));
    report.tables.insert(report.tables.begin(), findingTable(findings));
    if (const auto adapter = mergedAdapterOf(*survey->checkpoint)) {
        report.title += " with " + adapter->path;
    }
    if (survey->totals.parameters > 0) {
        addOverviewPictures(report, survey, scan);
    }
    addSchedules(report, schedulesOf(*survey));
    report.tables.push_back(tensorTable(survey, scan));
    return report;
}

void addAdamUpdate(Report& report, const SurveyPtr& survey, Progress& progress)
{
    if (adamUpdateBytes(*survey) == 0) {
        return;
    }
    if (bytesToScan(*survey->checkpoint) > 0) {
        report.paragraphs.emplace_back(
            "Adam's update is left out, since its moments would have to be fetched again.");
        return;
    }
    const auto updates = adamUpdatesOf(survey, progress);
    for (const auto& note : updates->notes) {
        report.paragraphs.push_back("Adam's update: " + note);
    }
    if (!updates->updates.empty()) {
        report.adamMap = adamUpdateMap(
            updates, adamUpdateGrid(*updates), usualMeasureOf(*updates), LayerMap::Scaling::Shared);
        report.tables.push_back(adamUpdateTable(updates));
    }
}

} // namespace ckptview
