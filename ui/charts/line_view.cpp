#include "ui/charts/line_view.h"

#include "ui/look.h"

#include <QPainter>

#include <cmath>

namespace ckptview::ui {

void LineView::setChart(LineChart chart)
{
    m_chart = std::move(chart);
    setAccessibleName(oneLine(m_chart.title));
    update();
}

std::function<void(const Sink&)> LineView::csvWriter() const
{
    return [chart = m_chart](const Sink& sink) { writeCsv(tableOf(chart), sink); };
}

void LineView::draw(QPainter& painter)
{
    const double line = em();
    // A narrow chart has no room for the mark's words beside its title.
    const bool isWide = width() > 40 * em();
    painter.setPen(palette().color(QPalette::Text));
    drawLabel(painter, {8, 4, width() - 16.0, line}, Qt::AlignLeft,
        oneLine(m_chart.title) + (m_chart.isLogarithmic ? " (log)" : ""));
    const Scale scale(m_chart.values, m_chart.isLogarithmic);
    const auto area = drawValueAxis(
        painter, QRectF(rect()).adjusted(8, (isWide ? 2.5 : 1.9) * line, -10, -1.9 * line), scale);
    layOutColumns(painter, area.adjusted(0, 0, 0, 5), m_chart.labels);
    if (m_chart.marked) {
        drawMark(painter, plot(), centreOf(*m_chart.marked), isWide ? qs(m_chart.markText) : "");
    }

    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(colours().seriesAt(0), 1.8));
    painter.setBrush(colours().seriesAt(0));
    std::optional<QPointF> previous;
    for (std::size_t column = 0; column < m_chart.values.size(); ++column) {
        if (!std::isfinite(m_chart.values[column])) {
            previous.reset();
            continue;
        }
        const QPointF point(
            centreOf(column), area.bottom() - scale.positionOf(m_chart.values[column]) * area.height());
        if (previous) {
            painter.drawLine(*previous, point);
        }
        if (!previous || columnWidth() > 6) {
            painter.drawEllipse(point, 1.8, 1.8);
        }
        previous = point;
    }
    drawCursors(painter);
}

QString LineView::describe(QPointF point) const
{
    const auto column = columnAt(point);
    if (!column || *column >= m_chart.values.size()) {
        return {};
    }
    const double value = m_chart.values[*column];
    return oneLine(m_chart.labels[*column]) + ": "
        + (std::isnan(value) ? "no number" : qs(cellText(value, Unit::Number)));
}

} // namespace ckptview::ui
