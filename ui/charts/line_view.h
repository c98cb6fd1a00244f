#pragma once

#include "ui/charts/chart.h"

namespace ckptview::ui {

class LineView final : public ColumnChart {
    Q_OBJECT

public:
    void setChart(LineChart chart);
    const LineChart& chart() const { return m_chart; }
    std::function<void(const Sink&)> csvWriter() const override;

private:
    void draw(QPainter& painter) override;
    QString describe(QPointF point) const override;

    LineChart m_chart;
};

} // namespace ckptview::ui
