#include "ui/charts/heat_view.h"

#include "ui/look.h"
#include "ui/theme/icons.h"

#include <QKeyEvent>
#include <QPainter>
#include <QScrollArea>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

namespace ckptview::ui {

namespace {

constexpr double kLeastHeatRow = 15;
constexpr double kTallestHeatRow = 24;
constexpr double kHeatMargins = 46;
/// Past this, rows shrink below the height of their labels.
constexpr std::size_t kMostTallRows = 600;

QString heatFigure(double value)
{
    return QString::number(value, 'g', value >= 99 && value < 1000 ? 3 : 2);
}

QString heatCellText(double value)
{
    return value == 0 ? "=" : heatFigure(value);
}

} // namespace

void HeatView::setChart(HeatChart chart)
{
    m_chart = std::move(chart);
    m_scale = Scale(m_chart.cells, m_chart.isLogarithmic);
    setAccessibleName(qs(m_chart.title));
    setMinimumHeight(px(kHeatMargins
        + kLeastHeatRow * static_cast<double>(std::min(m_chart.rowLabels.size(), kMostTallRows))));
    update();
}

std::function<void(const Sink&)> HeatView::csvWriter() const
{
    return [chart = m_chart](const Sink& sink) { writeCsv(tableOf(chart), sink); };
}

bool HeatView::isTensorRow(std::size_t row) const
{
    return row < m_chart.rowModules.size() && m_open.names.contains(m_chart.rowModules[row]);
}

void HeatView::draw(QPainter& painter)
{
    const auto rows = m_chart.rowLabels.size();
    int longest = 0;
    for (const auto& label : std::span(m_chart.rowLabels).first(std::min(rows, kMostTallRows))) {
        longest = std::max(longest, fontMetrics().horizontalAdvance(oneLine(label)));
    }
    const double labelWidth = std::min<double>(longest + px(28), width() / 2.8);
    auto area = QRectF(rect()).adjusted(labelWidth, px(22), -px(kGap), -px(kHeatMargins - 22));
    area.setHeight(std::min(area.height(), px(kTallestHeatRow) * static_cast<double>(rows)));
    const double rowHeight = area.height() / static_cast<double>(std::max<std::size_t>(rows, 1));
    painter.setFont(fontOf(Type::Caption));
    layOutColumns(painter, area, m_chart.columnLabels);

    const auto labelStep =
        static_cast<std::size_t>(std::ceil(px(kLeastHeatRow - 1) / std::max(rowHeight, 0.01)));
    const auto visible = painter.device() == this ? visibleRegion().boundingRect() : rect();
    for (std::size_t row = 0; row < rows; ++row) {
        const QRectF box(0, area.top() + static_cast<double>(row) * rowHeight, labelWidth, rowHeight);
        if (box.bottom() >= visible.top() && box.top() <= visible.bottom()) {
            if (row % labelStep == 0) {
                drawRowLabel(painter, row, box);
            }
            drawCells(painter, row, {area.left(), box.top(), area.width(), rowHeight});
        }
    }

    // The key stands on the side that the mark leaves free.
    if (std::ranges::any_of(m_chart.cells, [](double value) { return value > 0; })) {
        const auto high = heatFigure(m_scale.valueAt(1));
        const bool isRight = !m_chart.marked || 2 * *m_chart.marked < m_chart.columnLabels.size();
        const QRectF ramp(isRight ? width() - px(116) : px(56), px(8), px(60), px(7));
        for (int step = 0; step < 30; ++step) {
            painter.fillRect(QRectF(ramp.left() + step * ramp.width() / 30, ramp.top(),
                                 ramp.width() / 30 + 0.5, ramp.height()),
                colours().heatAt(step / 29.0));
        }
        painter.setPen(colours().faint);
        painter.drawText(QRectF(ramp.left() - px(64), 0, px(60), px(22)), Qt::AlignRight | Qt::AlignVCenter,
            heatFigure(m_scale.valueAt(0)));
        painter.drawText(QRectF(ramp.right() + px(4), 0, px(60), px(22)), Qt::AlignVCenter, high);
    }
    if (m_chart.marked) {
        drawMark(painter, area, centreOf(*m_chart.marked) - columnWidth() / 2, qs(m_chart.markText));
    }
    drawCursors(painter);
}

void HeatView::drawRowLabel(QPainter& painter, std::size_t row, const QRectF& box) const
{
    if (row == m_row) {
        painter.fillRect(box.adjusted(1, 0, -2, 0), colours().selection);
    }
    const auto& modules = m_chart.rowModules;
    if (row < modules.size() && !modules[row].empty() && (row == 0 || modules[row - 1] != modules[row])) {
        paintGlyph(painter, {1.0 * px(3), box.center().y() - px(6), 1.0 * px(12), 1.0 * px(12)},
            isTensorRow(row) ? Glyph::ChevronDown : Glyph::ChevronRight, colours().faint);
    }
    painter.setPen(isTensorRow(row) ? colours().muted : colours().text);
    const auto room = box.adjusted(px(18), 0, -px(4), 0);
    painter.drawText(room, Qt::AlignVCenter | Qt::TextDontClip,
        painter.fontMetrics().elidedText(
            oneLine(m_chart.rowLabels[row]), Qt::ElideLeft, static_cast<int>(room.width())));
}

void HeatView::drawCells(QPainter& painter, std::size_t row, const QRectF& box) const
{
    const auto columns = m_chart.columnLabels.size();
    // Where columns are narrower than pixels, the greatest of them stands for the rest.
    const auto pooled = static_cast<std::size_t>(std::ceil(2 / std::max(columnWidth(), 1e-6)));
    for (std::size_t column = 0; column < columns; column += pooled) {
        const auto values =
            std::span(m_chart.cells).subspan(row * columns + column, std::min(pooled, columns - column));
        const double value = std::accumulate(
            values.begin(), values.end(), std::nan(""), [](double a, double b) { return std::fmax(a, b); });
        const QRectF cell(centreOf(column) - columnWidth() / 2, box.top(),
            columnWidth() * static_cast<double>(values.size()) - (columnWidth() > 8 ? 1 : 0),
            box.height() - (box.height() > 8 ? 1 : 0));
        // Exactly zero is off the scale, and must not look like merely small.
        const auto fill = value > 0 ? colours().heatAt(m_scale.positionOf(value)) : colours().sidebar;
        painter.fillRect(cell, fill);
        if (std::isnan(value)) {
            painter.fillRect(cell, QBrush(colours().border, Qt::BDiagPattern));
        } else if (const auto text = heatCellText(value); cell.width() > px(12) && cell.height() > px(12)
            && cell.width() > painter.fontMetrics().horizontalAdvance(value > 0 ? "0.0000" : "=") + 2
            && cell.width() > painter.fontMetrics().horizontalAdvance(text)) {
            painter.setPen(value > 0 ? colours().inkOn(fill) : colours().faint);
            painter.drawText(cell, Qt::AlignCenter, text);
        }
    }
}

std::optional<std::size_t> HeatView::rowAt(double y) const
{
    const double row = (y - plot().top()) / plot().height() * static_cast<double>(m_chart.rowLabels.size());
    return row >= 0 && row < static_cast<double>(m_chart.rowLabels.size())
        ? std::optional(static_cast<std::size_t>(row))
        : std::nullopt;
}

QString HeatView::describe(QPointF point) const
{
    const auto column = columnAt(point);
    // The keyboard's cursor asks at the top of its column.
    const auto row = m_row && *m_row < m_chart.rowLabels.size() && point.y() == plot().top() + 1
        ? m_row
        : rowAt(point.y());
    if (!row) {
        return {};
    }
    if (!column || *column >= m_chart.columnLabels.size()) {
        return oneLine(m_chart.rowLabels[*row]);
    }
    const double value = m_chart.cells[*row * m_chart.columnLabels.size() + *column];
    return QString("%1 at %2: %3")
        .arg(oneLine(m_chart.rowLabels[*row]), oneLine(m_chart.columnLabels[*column]),
            std::isnan(value) ? "no value" : qs(cellText(value, Unit::Number)));
}

void HeatView::choose(std::size_t row)
{
    m_row = row;
    m_chosen = isTensorRow(row) ? qs(m_chart.rowLabels[row]) : "";
    setAccessibleDescription(oneLine(m_chart.rowLabels[row]));
    update();
    if (auto* scroller = parentWidget() == nullptr
            ? nullptr
            : qobject_cast<QScrollArea*>(parentWidget()->parentWidget())) {
        scroller->ensureVisible(0,
            static_cast<int>(plot().top()
                + plot().height() * (static_cast<double>(row) + 0.5)
                    / static_cast<double>(m_chart.rowLabels.size())),
            0, px(kRowHeight));
    }
    if (isTensorRow(row)) {
        Q_EMIT tensorChosen(m_chosen);
    }
}

void HeatView::toggle(std::size_t row)
{
    if (row >= m_chart.rowModules.size() || m_chart.rowModules[row].empty()) {
        return;
    }
    const auto module = m_chart.rowModules[row];
    if (m_open.names.erase(module) == 0) {
        m_open.names.insert(module);
    }
    m_row =
        static_cast<std::size_t>(std::ranges::find(m_chart.rowModules, module) - m_chart.rowModules.begin());
    m_chosen.clear();
    Q_EMIT openModulesChanged();
}

void HeatView::mousePressEvent(QMouseEvent* event)
{
    const auto row = message().isEmpty() && event->button() == Qt::LeftButton ? rowAt(event->position().y())
                                                                              : std::nullopt;
    if (row && event->position().x() < plot().left()
        && (!isTensorRow(*row) || event->position().x() < px(18))) {
        toggle(*row);
        return;
    }
    if (row) {
        choose(*row);
    }
    ColumnChart::mousePressEvent(event);
}

void HeatView::keyPressEvent(QKeyEvent* event)
{
    const int key = event->key();
    const auto rows = m_chart.rowLabels.size();
    if (rows > 0 && (key == Qt::Key_Up || key == Qt::Key_Down)) {
        choose(std::min(!m_row      ? 0
                : key == Qt::Key_Up ? std::max<std::size_t>(*m_row, 1) - 1
                                    : *m_row + 1,
            rows - 1));
    } else if (m_row && (key == Qt::Key_Plus || key == Qt::Key_Equal || key == Qt::Key_Minus)) {
        if (isTensorRow(*m_row) == (key == Qt::Key_Minus)) {
            toggle(*m_row);
        }
    } else {
        ColumnChart::keyPressEvent(event);
    }
}

} // namespace ckptview::ui
