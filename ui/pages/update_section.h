#pragma once

#include "core/report/training_views.h"
#include "ui/jobs.h"

#include <QLabel>
#include <QPushButton>
#include <QTimer>

#include <cstdint>
#include <memory>

namespace ckptview::ui {

class HeatLegend;
class LayerMapView;
class Segments;

/// Adam's update by layer. It is hidden for a file without Adam's moments.
class UpdateSection final : public QWidget {
    Q_OBJECT

public:
    UpdateSection();

    /// Forgets what was measured. `sizeBytes` is what measuring would read.
    void setSurvey(SurveyPtr survey, std::uint64_t sizeBytes);
    /// The file's values may be read, so unless the moments are huge they are read too.
    void allowReading();

Q_SIGNALS:
    void measured(const ckptview::Table& table);
    void tensorChosen(ckptview::TensorId tensor);

private:
    void offer(const QString& text);
    void measure();
    void redraw();

    SurveyPtr m_survey;
    std::uint64_t m_sizeBytes = 0;
    bool m_hasBegun = false;
    std::shared_ptr<const AdamUpdates> m_updates;
    LayerGridPtr m_grid;
    std::shared_ptr<Progress> m_progress;
    Job m_measureJob{Priority::Scan};
    Job m_mapJob;
    QTimer m_ticker;
    QLabel* m_caption;
    QPushButton* m_button;
    HeatLegend* m_legend;
    Segments* m_measure;
    Segments* m_scaling;
    LayerMapView* m_map;
    QLabel* m_notes;
};

} // namespace ckptview::ui
