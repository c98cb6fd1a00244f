#include "ui/pages/layer_section.h"

#include "ui/charts/heat_legend.h"
#include "ui/charts/layer_map_view.h"
#include "ui/documents/outage.h"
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
    m_statistic->setSizeAdjustPolicy(QComboBox::AdjustToContents);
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
    if (updateChoice() < 0 || !m_grid) {
        refresh();
    }
}

void LayerSection::offerUpdates()
{
    if (std::cmp_equal(m_statistic->count(), kLayerStatisticCount)) {
        m_statistic->addItems({"RMS of the update", "Norm of the update"});
        m_scaling->setCurrent(static_cast<int>(LayerMap::Scaling::Shared));
        m_statistic->setCurrentIndex(static_cast<int>(kLayerStatisticCount));
    }
}

void LayerSection::refresh()
{
    m_isStale = m_job.isRunning();
    if (m_isStale || !m_survey) {
        return;
    }
    m_job.start(
        [survey = m_survey, scan = m_scan, grid = m_grid, update = updateChoice(),
            statistic = static_cast<LayerStatistic>(m_statistic->currentIndex()),
            scaling = static_cast<LayerMap::Scaling>(m_scaling->current())] {
            const auto parameters = grid ? grid : parameterGrid(*survey);
            const auto updates = update >= 0 ? updateMap(survey, update == 1, scaling) : nullptr;
            return std::pair(parameters,
                updates ? updates
                        : statisticMap(survey, scan, parameters,
                              update >= 0 ? LayerStatistic::LargestMagnitude : statistic, scaling));
        },
        [this](const std::pair<LayerGridPtr, LayerMapPtr>& result) {
            const auto& map = result.second;
            m_grid = result.first;
            m_caption->setText(qs(map->caption())
                + (m_survey->totals.buffers > 0 && updateChoice() < 0 ? "; without buffers" : "")
                + (m_scan->isComplete || updateChoice() >= 0 ? "" : "; grey is not read yet"));
            m_legend->setMap(*map);
            m_view->setMap(map);
            m_view->setMessage({});
            if (m_isStale) {
                refresh();
            }
        },
        [this](const Failure& failure) {
            m_view->setMessage(failure.message);
            retryAfterOutage(this, failure, [this] { refresh(); });
        });
}

} // namespace ckptview::ui
