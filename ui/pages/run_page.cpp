#include "ui/pages/run_page.h"

#include "core/analysis/traffic.h"
#include "core/report/run_charts.h"
#include "core/report/run_report.h"
#include "ui/charts/curve_view.h"
#include "ui/charts/heat_view.h"
#include "ui/documents/outage.h"
#include "ui/look.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/fetch_button.h"
#include "ui/widgets/roomy_splitter.h"
#include "ui/widgets/table_view.h"

#include <algorithm>
#include <utility>

namespace ckptview::ui {

RunPage::RunPage()
    : m_compareSelected(new QPushButton("Compare the &two selected"))
    , m_measure(new QComboBox)
    , m_heat(new HeatView)
    , m_history(new CurveView)
    , m_fetch(new FetchButton)
{
    // In the order of RunMeasure.
    m_measure->addItems({"relative change", "weight norm", "NaN and infinite values"});
    mainTable()->makeWide("checkpoints");
    m_history->setObjectName("history");
    m_history->showKey();
    m_history->hide();
    m_compareSelected->hide();

    auto* title = labelFor("Chec&kpoints", mainTable());
    title->setFont(fontOf(Type::Heading));
    auto* table = sectionOf(columnOf({rowOf({title, {}, m_compareSelected, goalChooser()}), {mainTable(), 1},
        {m_history, 1}, rowOf({{}, m_fetch, {}})}));
    auto* modules = labelFor("Mod&ules", m_heat);
    modules->setFont(fontOf(Type::Heading));
    auto* heat = sectionOf(columnOf({rowOf({modules, {}, m_measure}), {scrolling(m_heat), 1}}));
    m_measure->setAccessibleName("What the heat map shows");
    build(new RoomySplitter(table, heat, 0.6, mainTable(), 0.68));

    connect(
        m_heat, &HeatView::columnActivated, this, [this](std::size_t column) { open(0, pointAt(column)); });
    connect(m_heat, &HeatView::columnPicked, this, [this](std::size_t column) { pick(0, pointAt(column)); });
    connect(m_heat, &HeatView::openModulesChanged, this, &RunPage::showHeatMap);
    connect(m_heat, &HeatView::tensorChosen, this, &RunPage::showTensor);
    connect(m_history, &CurveView::dotActivated, this, &RunPage::open);
    connect(m_measure, &QComboBox::currentIndexChanged, this, &RunPage::showHeatMap);
    connect(mainTable(), &TableView::nodeActivated, this, [this](std::size_t row) { open(0, pointAt(row)); });
    connect(mainTable()->selectionModel(), &QItemSelectionModel::selectionChanged, this,
        [this] { m_compareSelected->setVisible(mainTable()->selectedNodes().size() == 2); });
    connect(m_compareSelected, &QPushButton::clicked, this, [this] {
        for (const auto row : mainTable()->selectedNodes()) {
            pick(0, pointAt(row));
        }
    });
}

std::function<Report()> RunPage::reporter() const
{
    return [runs = set()] { return runReport(runs, true); };
}

void RunPage::presentOwn(const RunSetPtr& before)
{
    const auto& run = *set()->runs.front();
    m_columns = heatColumnsOf(run);
    if (const auto bad = run.firstBad(); bad && (!before || bad != before->runs.front()->firstBad())) {
        mainTable()->select(
            static_cast<NodeId>(std::ranges::lower_bound(m_columns, *bad) - m_columns.begin()));
    }
    showHeatMap();
}

void RunPage::showPicked(std::optional<std::size_t> point)
{
    m_heat->setPicked(point ? std::optional(static_cast<std::size_t>(
                                  std::ranges::lower_bound(m_columns, *point) - m_columns.begin()))
                            : std::nullopt);
}

void RunPage::showHeatMap()
{
    const auto run = set()->runs.front();
    m_heatJob.start([run, measure = static_cast<RunMeasure>(m_measure->currentIndex()),
                        opened = m_heat->openModules()] { return runHeatChart(*run, measure, opened); },
        [this, isMeasured = run->isMeasured()](HeatChart chart) {
            m_heat->setMessage(!chart.rowLabels.empty() ? ""
                    : isMeasured ? "These checkpoints hold no weights that can be read."
                                 : "The values are not read yet.");
            m_heat->setChart(std::move(chart));
        });
}

void RunPage::showTensor(const QString& name)
{
    m_fetch->hide();
    m_history->setMessage("Reading " + name + " along the run…");
    m_history->show();
    m_historyJob.start(
        [run = set()->runs.front(), tensor = name.toStdString()] { return bytesToFollow(*run, tensor); },
        [this, name](std::uint64_t sizeBytes) {
            if (m_fetch->offer(sizeBytes, [this, name] { readHistory(name); })) {
                m_history->setMessage("The values of " + name + " along the run are on the server.");
            }
        },
        [this, name](const Failure& failure) {
            m_history->setMessage(failure.message);
            retryAfterOutage(this, failure, [this, name] { showTensor(name); });
        });
}

void RunPage::readHistory(const QString& name)
{
    m_history->setMessage("Reading " + name + " along the run…");
    m_historyJob.start(
        [run = set()->runs.front(), tensor = name.toStdString()] {
            return historyChart(*run, tensor, historyOfTensor(*run, tensor, {}));
        },
        [this, name](CurveChart chart) {
            m_history->setMessage(
                chart.series.empty() ? "No checkpoint has finite values of " + name + "." : "");
            m_history->setChart(std::move(chart));
        },
        [this, name](const Failure& failure) {
            m_history->setMessage(failure.message);
            retryAfterOutage(this, failure, [this, name] { readHistory(name); });
        });
}

} // namespace ckptview::ui
