#include "ui/charts/heat_view.h"

#include "ui/look.h"

#include <QPainter>

#include <cmath>

namespace ckptview::ui {

void HeatView::setChart(HeatChart chart)
{
    m_chart = std::move(chart);
    setAccessibleName(qs(m_chart.title));
    update();
}

std::function<void(const Sink&)> HeatView::csvWriter() const
{
    return [chart = m_chart](const Sink& sink) { writeCsv(tableOf(chart), sink); };
}

void HeatView::draw(QPainter& painter)
{
    const double line = em();
    const auto rows = m_chart.rowLabels.size();
    const auto columns = m_chart.columnLabels.size();
    double labelWidth = 0;
    for (const auto& label : m_chart.rowLabels) {
        labelWidth = std::max<double>(labelWidth, fontMetrics().horizontalAdvance(oneLine(label)));
    }
    labelWidth = std::min(labelWidth, width() / 3.0);

    const Scale scale(m_chart.cells, m_chart.isLogarithmic);
    auto area = QRectF(rect()).adjusted(labelWidth + 14, 1.5 * line, -4, -1.6 * line);
    if (std::ranges::any_of(m_chart.cells, [](double value) { return value > 0; })) {
        area = drawRamp(painter, area, scale, sequentialColour);
    } else {
        area.setRight(area.right() - line);
    }
    const double rowHeight = area.height() / static_cast<double>(std::max<std::size_t>(rows, 1));
    layOutColumns(painter, area, m_chart.columnLabels);
    const auto labelStep = static_cast<std::size_t>(std::ceil(0.85 * line / std::max(rowHeight, 0.01)));
    for (std::size_t row = 0; row < rows; ++row) {
        const double top = area.top() + static_cast<double>(row) * rowHeight;
        painter.setPen(palette().color(QPalette::Text));
        if (row % labelStep == 0) {
            drawLabel(
                painter, {8, top, labelWidth, rowHeight}, Qt::AlignRight, oneLine(m_chart.rowLabels[row]));
        }
        for (std::size_t column = 0; column < columns; ++column) {
            const double value = m_chart.cells[row * columns + column];
            const QRectF cell(centreOf(column) - columnWidth() / 2, top,
                columnWidth() - (columnWidth() > 8 ? 1 : 0), rowHeight - (rowHeight > 8 ? 1 : 0));
            // Exactly zero is off the logarithmic scale, and must not look like merely small.
            if (value > 0) {
                painter.fillRect(cell, toColour(sequentialColour(scale.positionOf(value))));
            } else {
                painter.fillRect(cell,
                    QBrush(QColor(128, 128, 128, value == 0 ? 50 : 110),
                        value == 0 ? Qt::SolidPattern : Qt::BDiagPattern));
            }
        }
    }
    painter.setPen(dimTextColour(palette()));
    const bool markIsLeft = m_chart.marked && 2 * *m_chart.marked < columns;
    drawLabel(painter, {8, 0.4 * line, width() - 16.0, line}, markIsLeft ? Qt::AlignRight : Qt::AlignLeft,
        "grey: zero   hatched: no value");
    if (m_chart.marked) {
        drawMark(painter, area, centreOf(*m_chart.marked) - columnWidth() / 2, qs(m_chart.markText));
    }
    drawCursors(painter);
}

QString HeatView::describe(QPointF point) const
{
    const auto column = columnAt(point);
    const auto rows = m_chart.rowLabels.size();
    if (!column || rows == 0 || *column >= m_chart.columnLabels.size()) {
        return {};
    }
    const auto row = std::min(
        static_cast<std::size_t>((point.y() - plot().top()) / plot().height() * static_cast<double>(rows)),
        rows - 1);
    const double value = m_chart.cells[row * m_chart.columnLabels.size() + *column];
    return QString("%1 at %2: %3")
        .arg(oneLine(m_chart.rowLabels[row]), oneLine(m_chart.columnLabels[*column]),
            std::isnan(value) ? "no value" : qs(cellText(value, Unit::Number)));
}

} // namespace ckptview::ui
