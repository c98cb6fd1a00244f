#pragma once

#include "core/report/overview_report.h"
#include "ui/jobs.h"

#include <QComboBox>
#include <QLabel>

namespace ckptview::ui {

class HeatLegend;
class LayerMapView;
class Segments;

/// The Overview's layer map, with the choice of its statistic and scale.
class LayerSection final : public QWidget {
    Q_OBJECT

public:
    LayerSection();

    void present(SurveyPtr survey, ScanResultsPtr scan);
    /// For an adapter: adds the size of its update to the choices, and chooses it.
    void offerUpdates();

Q_SIGNALS:
    void tensorChosen(ckptview::TensorId tensor);

private:
    /// The choices after the statistics are an adapter's.
    int updateChoice() const { return m_statistic->currentIndex() - static_cast<int>(kLayerStatisticCount); }
    void refresh();

    SurveyPtr m_survey;
    ScanResultsPtr m_scan;
    LayerGridPtr m_grid;
    bool m_isStale = false;
    Job m_job;

    QLabel* m_caption;
    HeatLegend* m_legend;
    QComboBox* m_statistic;
    Segments* m_scaling;
    LayerMapView* m_view;
};

} // namespace ckptview::ui
