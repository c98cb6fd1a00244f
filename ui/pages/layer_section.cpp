#include "ui/pages/layer_section.h"

#include "ui/charts/heat_legend.h"
#include "ui/charts/layer_map_view.h"
#include "ui/widgets/controls.h"

#include <cstdint>
#include <utility>

namespace ckptview::ui {

LayerSection::LayerSection()
    : m_caption(asideLabel())
    , m_legend(new HeatLegend)
    , m_statistic(new QComboBox)
    , m_scaling(new Segments("Scale", {"Each row", "Shared"}))
    , m_view(new LayerMapView)
{
    m_statistic->setObjectName("statistic");
    m_statistic->setAccessibleName("Colour by");
    m_statistic->setToolTip("The figure that colours the cells");
    for (std::size_t statistic = 0; statistic < kLayerStatisticCount; ++statistic) {
        m_statistic->addItem(qs(titleOf(static_cast<LayerStatistic>(statistic))));
    }
    setLayout(ruledOf(Qt::Vertical,
        {sectionOf(
             columnOf({headingRow("Layer map", m_caption, {m_legend, m_statistic, m_scaling}), m_view})),
            panelOf(rowOf({}))}));
    connect(m_statistic, &QComboBox::currentIndexChanged, this, &LayerSection::refresh);
    connect(m_scaling, &Segments::chosen, this, &LayerSection::refresh);
    connect(m_view, &LayerMapView::itemChosen, this,
        [this](std::uint32_t id) { Q_EMIT tensorChosen(tensorIdAt(id)); });
}

void LayerSection::present(SurveyPtr survey, ScanResultsPtr scan)
{
    if (std::exchange(m_survey, std::move(survey)) != m_survey) {
        m_job.cancel();
        releaseInBackground(std::exchange(m_grid, nullptr));
    }
    releaseInBackground(std::exchange(m_scan, std::move(scan)));
    refresh();
}

void LayerSection::refresh()
{
    m_isStale = m_job.isRunning();
    if (m_isStale || !m_survey) {
        return;
    }
    m_job.start(
        [survey = m_survey, scan = m_scan, grid = m_grid,
            statistic = static_cast<LayerStatistic>(m_statistic->currentIndex()),
            scaling = static_cast<LayerMap::Scaling>(m_scaling->current())] {
            return statisticMap(survey, scan, grid ? grid : parameterGrid(*survey), statistic, scaling);
        },
        [this](const LayerMapPtr& map) {
            m_grid = map->grid;
            m_caption->setText(qs(map->caption()) + (m_scan->isComplete ? "" : "; grey is not read yet"));
            m_legend->setMap(*map);
            m_view->setMap(map);
            if (m_isStale) {
                refresh();
            }
        });
}

} // namespace ckptview::ui
