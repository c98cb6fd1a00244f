#pragma once

#include "core/report/overview_report.h"
#include "ui/charts/chart.h"

#include <functional>

namespace ckptview::ui {

/// A histogram of the parameters' magnitudes, over powers of ten.
class MagnitudeView final : public Chart {
    Q_OBJECT

public:
    MagnitudeView();

    void setMagnitudes(Magnitudes magnitudes);
    std::function<void(const Sink&)> csvWriter() const override;

private:
    void draw(QPainter& painter) override;
    QString describe(QPointF point) const override;

    Magnitudes m_magnitudes;
};

} // namespace ckptview::ui
