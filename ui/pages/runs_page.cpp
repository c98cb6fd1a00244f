#include "ui/pages/runs_page.h"

#include "core/analysis/traffic.h"
#include "core/io/text.h"
#include "core/report/runs_report.h"
#include "ui/charts/curve_board.h"
#include "ui/charts/heat_view.h"
#include "ui/documents/outage.h"
#include "ui/look.h"
#include "ui/theme/flat_style.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/fetch_button.h"
#include "ui/widgets/roomy_splitter.h"
#include "ui/widgets/table_view.h"

#include <algorithm>

namespace ckptview::ui {

RunsPage::RunsPage()
    : m_pairNames(asideLabel())
    , m_parting(plainLabel())
    , m_compare(new QPushButton(glyphIcon(Glyph::Compare, true), "Compare &there"))
    , m_heat(new HeatView)
    , m_fetch(new FetchButton)
{
    mainTable()->makeWide("runs");
    mainTable()->hideAtFirst({"Saved", "Last step"});
    m_parting->setObjectName("parting");
    m_parting->setFont(fontOf(Type::Strong));
    m_compare->setObjectName("compareParting");
    m_compare->setProperty(kAccentProperty, true);
    m_compare->setToolTip("Compare the first two checkpoints that differ");
    m_compare->hide();
    m_parting->setMinimumWidth(px(150));
    auto* title = labelFor("&Runs", mainTable());
    auto* parting = labelFor("Where they &part", m_heat);
    for (auto* label : {title, parting}) {
        label->setFont(fontOf(Type::Heading));
        label->setMinimumHeight(px(kControlHeight));
    }
    auto* table =
        sectionOf(columnOf({rowOf({title, {asideLabel("only the settings that differ"), 1}, goalChooser()}),
            {mainTable(), 1}, dimLabel("Select two rows to see where they part. Enter opens a run.")}));
    auto* heat = sectionOf(columnOf({rowOf({parting, {m_pairNames, 1}}), {scrolling(m_heat), 1},
        rowOf({{m_parting, 1}, m_fetch, m_compare})}));
    build(new RoomySplitter(table, heat, 0.55, mainTable(), 0.68));

    connect(mainTable(), &TableView::nodeActivated, this, [this](std::size_t row) {
        if (row < set()->runs.size()) {
            Q_EMIT runChosen(fromPath(set()->runs[row]->folder));
        }
    });
    connect(mainTable()->selectionModel(), &QItemSelectionModel::selectionChanged, this, [this] {
        auto rows = mainTable()->selectedNodes();
        // The table follows a new set of runs a moment later.
        std::erase_if(rows, [this](std::size_t row) { return row >= set()->runs.size(); });
        if (rows.size() == 2) {
            m_userChosePair = true;
            choosePair(std::min(rows[0], rows[1]), std::max(rows[0], rows[1]));
        } else if (!rows.empty()) {
            board()->setChosenRuns({rows.begin(), rows.end()});
        }
    });
    connect(m_heat, &HeatView::openModulesChanged, this, &RunsPage::showDistance);
    connect(m_heat, &HeatView::columnActivated, this, &RunsPage::compareAt);
    connect(m_compare, &QPushButton::clicked, this, [this] {
        compareAt(static_cast<std::size_t>(m_distance->firstDifferent() - m_distance->steps.data()));
    });
}

std::function<Report()> RunsPage::reporter() const
{
    return [runs = set(), distance = m_distance, pair = m_pair] {
        return runsReport(runs, distance.get(), pair, true);
    };
}

void RunsPage::presentOwn(const RunSetPtr& before)
{
    const auto count = set()->runs.size();
    m_userChosePair = m_userChosePair && before && before->names == set()->names;
    if (count < 2) {
        forgetDistance("There is only one run so far.");
    } else if (!std::ranges::all_of(set()->runs, &Run::isIndexed)) {
        forgetDistance("The checkpoints are being listed.");
    } else if (m_userChosePair) {
        choosePair(m_pair.first, m_pair.second);
    } else {
        // Until the user chooses, the best run and its neighbour.
        const auto best = set()->bestRun.value_or(0);
        choosePair(best, best + 1 < count ? best + 1 : best - 1);
    }
}

void RunsPage::choosePair(std::size_t a, std::size_t b)
{
    m_pair = {a, b};
    board()->setChosenRuns({a, b});
    std::string versions;
    for (const auto run : {a, b}) {
        versions += set()->runs[run]->folder + '\n';
        for (const auto& point : set()->runs[run]->points) {
            versions += point.isUsable() && point.isStep() ? point.path + point.fingerprint : "";
        }
    }
    if (m_measuredOn != versions) {
        forgetDistance(
            "Not compared. Their weights must come from the server for that, at most so many bytes:");
        m_measuredOn = std::move(versions);
        m_fetch->offer(bytesToSetApart(*set()->runs[a], *set()->runs[b]), [this] { measureDistance(); });
    }
    m_pairNames->setText(QString("A: %1   B: %2").arg(oneLine(set()->names[a]), oneLine(set()->names[b])));
}

void RunsPage::forgetDistance(const QString& message)
{
    m_distanceJob.cancel();
    m_heatJob.cancel();
    m_measuredOn.clear();
    m_distance.reset();
    m_pairNames->clear();
    m_parting->clear();
    m_compare->hide();
    m_fetch->hide();
    m_heat->setMessage(message);
}

void RunsPage::measureDistance()
{

    m_heat->setMessage("Comparing their weights…");
    m_distanceJob.start(
        [first = set()->runs[m_pair.first], second = set()->runs[m_pair.second]] {
            Progress progress;
            return std::make_shared<const RunDistance>(distanceBetween(*first, *second, {}, progress));
        },
        [this](std::shared_ptr<const RunDistance> distance) {
            m_distance = std::move(distance);
            showDistance();
        },
        [this](const Failure& failure) {
            m_heat->setMessage(failure.message);
            retryAfterOutage(this, failure, [this, wanted = m_measuredOn] {
                if (wanted == m_measuredOn) {
                    measureDistance();
                }
            });
        });
}

void RunsPage::showDistance()
{
    if (!m_distance) {
        return;
    }
    m_heatJob.start(
        [distance = m_distance, opened = m_heat->openModules()] {
            return std::pair(distanceHeatChart(*distance, opened), distanceText(*distance));
        },
        [this](std::pair<HeatChart, std::string> made) {
            const bool isEmpty = made.first.rowLabels.empty();
            m_heat->setMessage(isEmpty ? oneLine(made.second) : "");
            m_heat->setChart(std::move(made.first));
            m_parting->setText(isEmpty ? "" : oneLine(made.second));
            m_compare->setVisible(m_distance->firstDifferent() != nullptr);
        });
}

void RunsPage::compareAt(std::size_t column)
{
    if (!m_distance || column >= m_distance->steps.size()) {
        return;
    }
    const auto& step = m_distance->steps[column];
    const auto furthest = std::ranges::max_element(step.tensors, {},
        [](const TensorMeasure& tensor) { return tensor.sums.relativeChange().value_or(0); });
    const auto tensor = !m_heat->chosenRow().isEmpty()       ? m_heat->chosenRow()
        : furthest == step.tensors.end() || step.isIdentical ? ""
                                                             : qs(furthest->name);
    Q_EMIT pairChosen(fromPath(step.pathA), fromPath(step.pathB), tensor);
}

} // namespace ckptview::ui
