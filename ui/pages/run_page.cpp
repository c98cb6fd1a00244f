#include "ui/pages/run_page.h"

#include "core/report/run_report.h"
#include "ui/charts/heat_view.h"
#include "ui/charts/line_view.h"
#include "ui/look.h"
#include "ui/widgets/table_view.h"

#include <QComboBox>
#include <QGridLayout>
#include <QPushButton>
#include <QScrollArea>

namespace ckptview::ui {

RunPage::RunPage()
    : m_verdict(headingLabel())
    , m_hint(dimLabel())
    , m_openGood(new QPushButton("Open the last &good one"))
    , m_compareBad(new QPushButton("See what &broke"))
    , m_compareSelected(new QPushButton("Compare the two &selected"))
    , m_measure(new QComboBox)
    , m_heat(new HeatView)
    , m_curveGrid(new QGridLayout)
    , m_table(new TableView)
{
    m_verdict->setObjectName("verdict");
    m_compareBad->setObjectName("compareBad");
    m_compareBad->setToolTip("Compare the last checkpoint without findings with the first that has some");
    // In the order of RunMeasure.
    m_measure->addItems(
        {"Relative change from the checkpoint before", "Weight norm", "NaN and infinite values"});
    m_table->setProperty("primary", true);
    auto* curves = new QScrollArea;
    curves->setWidget(panelOf(m_curveGrid));
    curves->setWidgetResizable(true);
    curves->setFrameShape(QFrame::NoFrame);
    curves->setFocusPolicy(Qt::NoFocus);
    auto* heat =
        panelOf(columnOf({rowOf({labelFor("&Modules by:", m_measure), m_measure, {}}), {m_heat, 1}}));
    auto* lower = panelOf(columnOf({rowOf({{m_hint, 1}, m_compareSelected}), {m_table, 1}}));
    setLayout(columnOf({rowOf({{m_verdict, 1}, m_openGood, m_compareBad}),
        {splitterOf(Qt::Vertical, splitterOf(Qt::Horizontal, heat, 1, curves, 1), 9, lower, 5), 1}}));
    m_compareSelected->hide();
    pick(std::nullopt);

    connectChart(m_heat);
    connect(m_measure, &QComboBox::currentIndexChanged, this, &RunPage::showHeatMap);
    connect(m_table, &TableView::nodeActivated, this, &RunPage::open);
    connect(m_table->selectionModel(), &QItemSelectionModel::selectionChanged, this,
        [this] { m_compareSelected->setVisible(m_table->selectedNodes().size() == 2); });
    connect(m_compareSelected, &QPushButton::clicked, this, [this] {
        if (const auto nodes = m_table->selectedNodes(); nodes.size() == 2) {
            compare(nodes[0], nodes[1]);
        }
    });
    connect(m_openGood, &QPushButton::clicked, this, [this] { open(m_run->lastGood().value_or(0)); });
    connect(m_compareBad, &QPushButton::clicked, this,
        [this] { compare(m_run->lastGood().value_or(0), m_run->firstBad().value_or(0)); });
}

void RunPage::connectChart(ColumnChart* chart)
{
    connect(chart, &ColumnChart::columnPicked, this, &RunPage::pick);
    connect(chart, &ColumnChart::columnActivated, this, [this](std::size_t point) {
        if (m_picked) {
            pick(point);
        } else {
            open(point);
        }
    });
}

void RunPage::present(RunPtr run)
{
    const bool hasOtherPoints =
        !m_run || !std::ranges::equal(m_run->points, run->points, {}, &RunPoint::path, &RunPoint::path);
    const auto knownBad = m_run ? m_run->firstBad() : std::nullopt;
    m_run = std::move(run);
    if (hasOtherPoints) {
        pick(std::nullopt);
    }
    m_verdict->setText(oneLine(verdictOf(*m_run)));
    m_openGood->setVisible(m_run->lastGood() && m_run->firstBad());
    m_compareBad->setVisible(m_run->lastGood() && m_run->firstBad());
    m_table->setTable(runTable(m_run));
    if (const auto bad = m_run->firstBad(); bad && bad != knownBad) {
        m_table->select(static_cast<NodeId>(*bad));
    }
    showHeatMap();
    showCurves();
}

void RunPage::showHeatMap()
{
    m_heat->setChart(runHeatChart(*m_run, static_cast<RunMeasure>(m_measure->currentIndex())));
    m_heat->setMessage(!m_heat->chart().rowLabels.empty() ? ""
            : m_run->isMeasured() ? "These checkpoints hold no weights that can be read."
                                  : "The values are not read yet.");
}

void RunPage::showCurves()
{
    auto charts = runCurves(*m_run);
    while (m_curves.size() > charts.size()) {
        delete m_curves.back();
        m_curves.pop_back();
    }
    while (m_curves.size() < charts.size()) {
        connectChart(m_curves.emplace_back(new LineView));
    }
    const int columns = charts.size() > 2 ? 2 : 1;
    for (int index = 0; auto* view : m_curves) {
        m_curveGrid->removeWidget(view);
        m_curveGrid->addWidget(view, index / columns, index % columns);
        view->setChart(std::move(charts[static_cast<std::size_t>(index++)]));
    }
}

void RunPage::pick(std::optional<std::size_t> point)
{
    const auto first = std::exchange(m_picked, m_picked ? std::nullopt : point);
    for (auto* chart : findChildren<ColumnChart*>()) {
        chart->setPicked(m_picked);
    }
    m_hint->setText(m_picked ? "Picked " + oneLine(m_run->points.at(*m_picked).file)
                + "; pick another checkpoint to compare it with."
                             : "Click a checkpoint in a chart to open it; Ctrl+click two to compare them. By "
                               "keyboard: arrows, Enter and Space.");
    if (first && point && first != point) {
        compare(*first, *point);
    }
}

void RunPage::open(std::size_t point)
{
    if (point < m_run->points.size()) {
        Q_EMIT fileChosen(fromPath(m_run->points[point].path));
    }
}

void RunPage::compare(std::size_t a, std::size_t b)
{
    if (std::max(a, b) < m_run->points.size()) {
        Q_EMIT pairChosen(
            fromPath(m_run->points[std::min(a, b)].path), fromPath(m_run->points[std::max(a, b)].path));
    }
}

} // namespace ckptview::ui
