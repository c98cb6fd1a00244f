#include "ui/strip.h"

#include "ui/look.h"

#include <QPainter>

namespace ckptview::ui {

Strip::Strip(Qt::Edge edge, QLayout* row)
    : m_edge(edge)
{
    setFixedHeight(px(edge == Qt::TopEdge ? kTabHeight : kStripHeight));
    if (row != nullptr) {
        row->setContentsMargins(px(kPadding), 1, px(kPadding), 0);
        setLayout(row);
    }
}

void Strip::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.fillRect(rect(), colours().sidebar);
    painter.fillRect(0, m_edge == Qt::TopEdge ? height() - 1 : 0, width(), 1, colours().divider);
}

ElidedLabel::ElidedLabel(const QString& text)
{
    setTextFormat(Qt::PlainText);
    setFont(fontOf(Type::Caption));
    setText(text);
}

void ElidedLabel::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setPen(colours().faint);
    painter.drawText(rect(), static_cast<int>(alignment()),
        fontMetrics().elidedText(text(), Qt::ElideMiddle, width() + 1));
}

} // namespace ckptview::ui
