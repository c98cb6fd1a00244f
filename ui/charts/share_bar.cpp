#include "ui/charts/share_bar.h"

#include "ui/look.h"

#include <QMouseEvent>
#include <QPainter>

namespace ckptview::ui {

ShareBar::ShareBar()
{
    dropFrame();
    setFont(fontOf(Type::Caption));
    setCursor(Qt::PointingHandCursor);
    setFixedHeight(px(32));
    setAccessibleName("Bytes by role");
}

void ShareBar::setTable(Table table)
{
    m_table = std::move(table);
    m_legend.clear();
    m_shares.clear();
    m_colours.clear();
    for (std::size_t row = 0; row < m_table.rows; ++row) {
        const Datum cells = rowAsMap(m_table, row);
        const auto role = cells["role"].text();
        const auto title = role == "optimizer" ? "optimizer state"
            : role == "ema"                    ? "EMA weights"
            : role == "other"                  ? "other tensors"
                                               : role + "s";
        m_legend << qs(title + " " + cellText(cells["bytes"], Unit::Bytes));
        m_colours.push_back(static_cast<std::size_t>(
            QStringList{"parameter", "buffer", "optimizer", "ema", "other"}.indexOf(qs(role))));
        m_shares.push_back(cells["share"].number().value_or(0));
    }
    setAccessibleDescription(m_legend.join(", "));
    setMessage(m_legend.isEmpty() ? "This file holds no tensors." : "");
}

std::function<void(const Sink&)> ShareBar::csvWriter() const
{
    return [table = m_table](const Sink& sink) { writeCsv(table, sink); };
}

void ShareBar::draw(QPainter& painter)
{
    const double line = em();
    const QRectF bar(0, px(2), width(), px(8));
    double left = bar.left();
    double legendLeft = bar.left();
    painter.setPen(palette().color(QPalette::Text));
    for (std::size_t index = 0; index < m_shares.size(); ++index) {
        const double length = m_shares[index] * bar.width();
        painter.fillRect(QRectF(left, bar.top(), std::max(length - 1, 1.0), bar.height()),
            colours().seriesAt(m_colours[index]));
        left += length;
        const auto& text = m_legend[static_cast<qsizetype>(index)];
        const double textWidth =
            std::min<double>(fontMetrics().horizontalAdvance(text), bar.right() - legendLeft - line);
        painter.fillRect(QRectF(legendLeft, bar.bottom() + 0.55 * line, 0.7 * line, 0.7 * line),
            colours().seriesAt(m_colours[index]));
        drawLabel(
            painter, {legendLeft + line, bar.bottom() + 0.4 * line, textWidth, line}, Qt::AlignLeft, text);
        legendLeft += textWidth + 2.5 * line;
    }
}

std::optional<std::size_t> ShareBar::rowAt(QPointF point) const
{
    double share = point.x() / width();
    for (std::size_t index = 0; index < m_shares.size(); ++index) {
        share -= point.y() < px(12)
            ? m_shares[index]
            : (fontMetrics().horizontalAdvance(m_legend[static_cast<qsizetype>(index)]) + 2.5 * em())
                / width();
        if (share <= 0) {
            return index;
        }
    }
    return std::nullopt;
}

QString ShareBar::describe(QPointF point) const
{
    const auto row = rowAt(point);
    return row ? m_legend[static_cast<qsizetype>(*row)] + ", " + qs(cellText(m_shares[*row], Unit::Share))
               : QString();
}

void ShareBar::mousePressEvent(QMouseEvent* event)
{
    if (const auto row = rowAt(event->position()); row && event->button() == Qt::LeftButton) {
        Q_EMIT roleChosen(qs(m_table.columns.front().cell(*row).text()));
    }
}

} // namespace ckptview::ui
