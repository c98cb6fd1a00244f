#pragma once

#include "core/report/run_heat.h"
#include "ui/charts/chart.h"

#include <functional>
#include <optional>

namespace ckptview::ui {

/// Modules by checkpoints. A module opens down to its tensors.
class HeatView final : public ColumnChart {
    Q_OBJECT

public:
    void setChart(HeatChart chart);
    const HeatChart& chart() const { return m_chart; }
    const OpenModules& openModules() const { return m_open; }
    /// The tensor in the row that was last chosen; "" for a module.
    QString chosenRow() const { return m_chosen; }
    std::function<void(const Sink&)> csvWriter() const override;

Q_SIGNALS:
    /// The chart should be made again for openModules().
    void openModulesChanged();
    void tensorChosen(const QString& name);

private:
    void draw(QPainter& painter) override;
    void drawRowLabel(QPainter& painter, std::size_t row, const QRectF& box) const;
    void drawCells(QPainter& painter, std::size_t row, const QRectF& box) const;
    QString describe(QPointF point) const override;
    std::optional<std::size_t> rowAt(double y) const;
    bool isTensorRow(std::size_t row) const;
    void choose(std::size_t row);
    void toggle(std::size_t row);
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

    HeatChart m_chart;
    Scale m_scale{{}, false};
    OpenModules m_open;
    QString m_chosen;
    std::optional<std::size_t> m_row;
};

} // namespace ckptview::ui
