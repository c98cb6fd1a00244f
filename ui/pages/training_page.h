#pragma once

#include "ui/pages/page.h"

#include <array>

class QLabel;

namespace ckptview::ui {

class CurveBoard;
class TableView;

class TrainingPage final : public Page {
    Q_OBJECT

public:
    TrainingPage();

private:
    void present(bool isNewSurvey) override;

    /// Groups, slots, saved numbers, scaler, scheduler; each under its heading.
    std::array<TableView*, 5> m_views{};
    std::array<QWidget*, 5> m_panels{};
    QLabel* m_scalerInWords;
    QLabel* m_absent;
    CurveBoard* m_curves;
    Job m_curveJob;
    QWidget* m_side;
    QWidget* m_body;
};

} // namespace ckptview::ui
