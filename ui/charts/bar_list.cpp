#include "ui/charts/bar_list.h"

#include "ui/look.h"

#include <QKeyEvent>
#include <QPainter>

#include <algorithm>
#include <utility>

namespace ckptview::ui {

namespace {

constexpr int kBarRowHeight = 32;

} // namespace

BarList::BarList(bool areRowsLinks)
    : m_areRowsLinks(areRowsLinks)
{
    dropFrame();
    setFixedHeight(px(kBarRowHeight));
    setCursor(areRowsLinks ? Qt::PointingHandCursor : Qt::ArrowCursor);
}

void BarList::setTable(Table table)
{
    m_table = std::move(table);
    m_rows = rowsAsList(m_table);
    m_cursor = 0;
    setObjectName(qs(m_table.name));
    setAccessibleName(qs(m_table.title));
    QStringList lines;
    for (std::size_t row = 0; row < m_rows.size(); ++row) {
        lines << oneLine(
            m_table.columns.front().textAt(row) + " " + cellText(m_rows[row]["bytes"], Unit::Bytes));
    }
    setAccessibleDescription(lines.join("; "));
    const int count = std::max(static_cast<int>(m_rows.size()), 1);
    setMinimumHeight(px(kBarRowHeight) * count);
    setMaximumHeight(
        px(m_rows.empty() || m_rows.front()["basis"].isBlank() ? kBarRowHeight : 3 * kBarRowHeight) * count);
    setMessage(m_rows.empty() ? qs(m_table.emptyText) : "");
}

std::function<void(const Sink&)> BarList::csvWriter() const
{
    return [table = m_table](const Sink& sink) { writeCsv(table, sink); };
}

void BarList::draw(QPainter& painter)
{
    double largest = 1;
    for (const auto& row : m_rows) {
        largest = std::max(largest, row["bytes"].number().value_or(0));
    }
    painter.setRenderHint(QPainter::Antialiasing);
    for (std::size_t index = 0; index < m_rows.size(); ++index) {
        const auto& row = m_rows[index];
        const auto share = row["share"].number();
        const QRectF line(0, std::round(rowHeight() * static_cast<double>(index)), width(), px(20));
        const auto figure = qs(cellText(row["bytes"], Unit::Bytes)
            + (share ? ",  " + cellText(*share, Unit::Share) + " of values" : ""));
        painter.setFont(fontOf(share ? Type::Body : Type::Strong));
        painter.setPen(row["bytes"].isBlank() ? colours().faint : colours().text);
        painter.drawText(line, Qt::AlignRight | Qt::AlignVCenter, figure);
        const double taken = painter.fontMetrics().horizontalAdvance(figure) + px(kGap);
        painter.setFont(font());
        painter.setPen(m_areRowsLinks && hasFocus() && index == m_cursor ? colours().accent : colours().text);
        drawLabel(painter, line.adjusted(0, 0, -taken, 0), Qt::AlignLeft,
            oneLine(m_table.columns.front().textAt(index)));
        QRectF bar(0, line.bottom(), width(), px(6));
        painter.setPen(Qt::NoPen);
        painter.setBrush(colours().grid);
        painter.drawRoundedRect(bar, 2, 2);
        const double fraction = share.value_or(row["bytes"].number().value_or(0) / largest);
        bar.setWidth(fraction > 0 ? std::max(fraction * bar.width(), 2.0) : 0);
        painter.setBrush(colours().accent);
        painter.drawRoundedRect(bar, 2, 2);
        if (rowHeight() >= px(kBarRowHeight + 18)) {
            painter.setFont(fontOf(Type::Caption));
            painter.setPen(colours().faint);
            drawLabel(painter, QRectF(0, bar.bottom(), width(), px(20)), Qt::AlignLeft,
                oneLine(row["basis"].text()));
        }
    }
}

double BarList::rowHeight() const
{
    return height() / static_cast<double>(std::max<std::size_t>(m_rows.size(), 1));
}

std::size_t BarList::rowAt(QPointF point) const
{
    return static_cast<std::size_t>(std::max(point.y(), 0.0) / rowHeight());
}

QString BarList::describe(QPointF point) const
{
    QStringList lines;
    for (const auto& column : m_table.columns) {
        if (rowAt(point) < m_rows.size()) {
            lines << oneLine(column.title + ": " + column.textAt(rowAt(point)));
        }
    }
    return lines.join('\n');
}

void BarList::mousePressEvent(QMouseEvent* event)
{
    if (m_areRowsLinks && event->button() == Qt::LeftButton && rowAt(event->position()) < m_rows.size()) {
        Q_EMIT rowChosen(m_cursor = rowAt(event->position()));
    }
}

void BarList::keyPressEvent(QKeyEvent* event)
{
    const int key = event->key();
    if (!m_rows.empty() && (key == Qt::Key_Up || key == Qt::Key_Down)) {
        m_cursor = (m_cursor + (key == Qt::Key_Up ? m_rows.size() - 1 : 1)) % m_rows.size();
        announce({width() / 2.0, rowHeight() * (static_cast<double>(m_cursor) + 0.5)});
    } else if (m_areRowsLinks && !m_rows.empty() && (key == Qt::Key_Return || key == Qt::Key_Enter)) {
        Q_EMIT rowChosen(m_cursor);
    } else {
        Chart::keyPressEvent(event);
    }
}

} // namespace ckptview::ui
