#pragma once

#include "ui/charts/chart.h"

namespace ckptview::ui {

/// Modules by checkpoints.
class HeatView final : public ColumnChart {
    Q_OBJECT

public:
    void setChart(HeatChart chart);
    const HeatChart& chart() const { return m_chart; }
    std::function<void(const Sink&)> csvWriter() const override;

private:
    void draw(QPainter& painter) override;
    QString describe(QPointF point) const override;

    HeatChart m_chart;
};

} // namespace ckptview::ui
