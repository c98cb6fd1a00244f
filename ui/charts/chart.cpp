#include "ui/charts/chart.h"

#include "core/io/output_file.h"
#include "ui/look.h"

#include <QBuffer>
#include <QContextMenuEvent>
#include <QMenu>
#include <QPainter>
#include <QToolTip>

#include <cmath>
#ifdef QT_SVG_LIB
#include <QSvgGenerator>
#endif

namespace ckptview::ui {

Chart::Chart()
{
    setFocusPolicy(Qt::StrongFocus);
    setMouseTracking(true);
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Expanding);
    setMinimumSize(10 * em(), 7 * em());
}

void Chart::setMessage(const QString& message)
{
    m_message = message;
    update();
}

void Chart::paintAll(QPainter& painter)
{
    painter.setFont(font());
    painter.fillRect(rect(), palette().base());
    painter.setPen(colours().faint);
    if (m_message.isEmpty()) {
        draw(painter);
    } else {
        painter.drawText(rect().adjusted(em(), 0, -em(), 0), Qt::AlignCenter | Qt::TextWordWrap, m_message);
    }
}

void Chart::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    paintAll(painter);
    painter.setRenderHint(QPainter::Antialiasing, false);
    painter.setBrush(Qt::NoBrush);
    painter.setPen(hasFocus() ? colours().accent : colours().divider);
    if (m_isFramed || (hasFocus() && window()->testAttribute(Qt::WA_KeyboardFocusChange))) {
        painter.drawRect(rect().adjusted(0, 0, -1, -1));
    }
}

void Chart::announce(QPointF point)
{
    setAccessibleDescription(describe(point));
    QToolTip::showText(mapToGlobal(point.toPoint()), asTooltip(describe(point)), this);
    update();
}

QByteArray Chart::toPng()
{
    QImage image(size() * 2, QImage::Format_RGB32);
    image.setDevicePixelRatio(2);
    QPainter painter(&image);
    paintAll(painter);
    painter.end();
    QBuffer buffer;
    image.save(&buffer, "PNG");
    return buffer.data();
}

QByteArray Chart::toSvg()
{
    QBuffer buffer;
#ifdef QT_SVG_LIB
    QSvgGenerator generator;
    generator.setOutputDevice(&buffer);
    generator.setResolution(logicalDpiY());
    generator.setSize(size());
    generator.setViewBox(rect());
    generator.setTitle("ckptview chart");
    QPainter painter(&generator);
    paintAll(painter);
    painter.end();
#endif
    return buffer.data();
}

void Chart::savePicture(const QString& suffix)
{
    auto bytes = (suffix == "png" ? toPng() : toSvg()).toStdString();
    auto* top = window();
    if (const auto path = askWhereToSave(top, accessibleName(), suffix.toUpper() + " picture", suffix);
        !path.isEmpty()) {
        saveInBackground(
            top, path, [bytes = std::move(bytes)](const std::string& target) { writeFile(target, bytes); });
    }
}

void Chart::contextMenuEvent(QContextMenuEvent* event)
{
    if (!m_message.isEmpty()) {
        return;
    }
    QMenu menu(this);
    menu.addAction("Save as &PNG…", this, [this] { savePicture("png"); });
#ifdef QT_SVG_LIB
    menu.addAction("Save as &SVG…", this, [this] { savePicture("svg"); });
#endif
    menu.addAction("&Export CSV…", this, [this] { exportCsv(this, *this); });
    menu.exec(event->globalPos());
}

bool Chart::event(QEvent* event)
{
    if (event->type() == QEvent::MouseMove && m_message.isEmpty()) {
        const auto* move = static_cast<QMouseEvent*>(event);
        QToolTip::showText(move->globalPosition().toPoint(), asTooltip(describe(move->position())), this);
    }
    return QWidget::event(event);
}

void Chart::drawLabel(QPainter& painter, const QRectF& box, int alignment, const QString& text) const
{
    painter.drawText(box, alignment | Qt::AlignVCenter | Qt::TextDontClip,
        painter.fontMetrics().elidedText(text, Qt::ElideMiddle, static_cast<int>(box.width()) + 1));
}

QRectF Chart::drawValueAxis(QPainter& painter, QRectF frame, const Scale& scale) const
{
    const auto ticks = scale.ticks(static_cast<int>(frame.height() / (2.2 * em())));
    int labelWidth = 0;
    for (const double tick : ticks) {
        labelWidth = std::max(labelWidth, fontMetrics().horizontalAdvance(qs(scale.labelOf(tick))));
    }
    const auto plot = frame.adjusted(labelWidth + 6, 0, 0, 0);
    auto grid = colours().faint;
    grid.setAlpha(45);
    for (const double tick : ticks) {
        const double y = plot.bottom() - scale.positionOf(tick) * plot.height();
        painter.setPen(grid);
        painter.drawLine(QLineF(plot.left(), y, plot.right(), y));
        painter.setPen(colours().faint);
        drawLabel(painter,
            {frame.left(), y - em() / 2.0, static_cast<double>(labelWidth), static_cast<double>(em())},
            Qt::AlignRight, qs(scale.labelOf(tick)));
    }
    return plot;
}

void Chart::drawBottomLabels(
    QPainter& painter, const QRectF& plot, const std::vector<std::pair<double, QString>>& labels) const
{
    painter.setPen(colours().faint);
    painter.drawLine(QLineF(plot.bottomLeft(), plot.bottomRight()));
    double taken = -em();
    for (const auto& [x, text] : labels) {
        const double textWidth = std::min(fontMetrics().horizontalAdvance(text), 12 * em());
        const double left = std::max(2.0, std::min(x - textWidth / 2, width() - textWidth - 3));
        if (left < taken + 0.8 * em()) {
            continue;
        }
        painter.drawLine(QLineF(x, plot.bottom(), x, plot.bottom() + 3));
        drawLabel(
            painter, {left, plot.bottom() + 4, textWidth, static_cast<double>(em())}, Qt::AlignHCenter, text);
        taken = left + textWidth;
    }
}

void Chart::drawMark(QPainter& painter, const QRectF& plot, double x, const QString& text) const
{
    painter.setPen(QPen(colours().error.ink, 1.5, Qt::DashLine));
    painter.drawLine(QLineF(x, plot.top(), x, plot.bottom()));
    const double textWidth = fontMetrics().horizontalAdvance(text);
    drawLabel(painter,
        {std::max(2.0, std::min(x - textWidth / 2, width() - textWidth - 4)), plot.top() - em() - 1,
            textWidth, static_cast<double>(em())},
        Qt::AlignHCenter, text);
}

QRectF Chart::drawRamp(
    QPainter& painter, QRectF frame, const Scale& scale, const std::function<QColor(double)>& colourAt) const
{
    const auto ticks = scale.ticks(std::min(6, static_cast<int>(frame.height() / (2.5 * em()))));
    const double labelWidth = fontMetrics().horizontalAdvance("-0.00025");
    const QRectF ramp(frame.right() - labelWidth - em(), frame.top(), 0.7 * em(), frame.height());
    QLinearGradient gradient(ramp.bottomLeft(), ramp.topLeft());
    for (int stop = 0; stop <= 20; ++stop) {
        gradient.setColorAt(stop / 20.0, colourAt(stop / 20.0));
    }
    painter.fillRect(ramp, gradient);
    painter.setPen(colours().faint);
    for (const double tick : ticks) {
        painter.drawText(
            QRectF(ramp.right() + 4, ramp.bottom() - scale.positionOf(tick) * ramp.height() - em() / 2.0,
                labelWidth, em()),
            Qt::AlignVCenter | Qt::TextDontClip, qs(scale.labelOf(tick)));
    }
    frame.setRight(ramp.left() - em() / 2.0);
    return frame;
}

void ColumnChart::setPicked(std::optional<std::size_t> column)
{
    m_picked = column;
    update();
}

void ColumnChart::layOutColumns(QPainter& painter, const QRectF& plot, const std::vector<std::string>& labels)
{
    m_plot = plot;
    m_columns = labels.size();
    // Only the first says "epoch", so that the others have room.
    std::vector<std::pair<double, QString>> placed;
    const double room = labels.empty()
        ? 1
        : std::min(fontMetrics().horizontalAdvance(oneLine(labels.front())), 12 * em()) + em();
    const bool isCounted =
        !labels.empty() && (labels.front().starts_with("epoch ") || labels.front().starts_with("step "));
    const auto step =
        static_cast<std::size_t>(std::ceil((isCounted ? 0.75 : 1) * room / std::max(columnWidth(), 0.01)));
    for (std::size_t column = 0; column < m_columns; column += step) {
        const auto label = oneLine(labels[column]);
        placed.emplace_back(centreOf(column),
            column > 0 && (label.startsWith("epoch ") || label.startsWith("step ")) ? label.section(' ', 1)
                                                                                    : label);
    }
    drawBottomLabels(painter, plot, placed);
}

void ColumnChart::drawCursors(QPainter& painter) const
{
    painter.setBrush(Qt::NoBrush);
    for (const auto& [column, style] :
        {std::pair(m_picked, Qt::SolidLine), std::pair(hasFocus() ? m_cursor : std::nullopt, Qt::DotLine)}) {
        painter.setPen(QPen(palette().color(QPalette::Text), 2, style));
        if (column && *column < m_columns) {
            painter.drawRect(
                QRectF(centreOf(*column) - columnWidth() / 2, m_plot.top(), columnWidth(), m_plot.height()));
        }
    }
}

std::optional<std::size_t> ColumnChart::columnAt(QPointF point) const
{
    if (m_columns == 0 || !m_plot.contains(point)) {
        return std::nullopt;
    }
    return std::min(static_cast<std::size_t>((point.x() - m_plot.left()) / columnWidth()), m_columns - 1);
}

void ColumnChart::mousePressEvent(QMouseEvent* event)
{
    const auto column = columnAt(event->position());
    if (!column || event->button() != Qt::LeftButton || !message().isEmpty()) {
        return;
    }
    if (event->modifiers().testAnyFlags(Qt::ControlModifier | Qt::ShiftModifier)) {
        Q_EMIT columnPicked(*column);
    } else {
        Q_EMIT columnActivated(*column);
    }
}

void ColumnChart::keyPressEvent(QKeyEvent* event)
{
    const int key = event->key();
    if (m_columns > 0 && (key == Qt::Key_Left || key == Qt::Key_Right)) {
        m_cursor = !m_cursor      ? 0
            : key == Qt::Key_Left ? std::max<std::size_t>(*m_cursor, 1) - 1
                                  : std::min(*m_cursor + 1, m_columns - 1);
        announce({centreOf(*m_cursor), m_plot.top() + 1});
    } else if (m_cursor && *m_cursor < m_columns && (key == Qt::Key_Return || key == Qt::Key_Enter)) {
        Q_EMIT columnActivated(*m_cursor);
    } else if (m_cursor && *m_cursor < m_columns && key == Qt::Key_Space) {
        Q_EMIT columnPicked(*m_cursor);
    } else {
        Chart::keyPressEvent(event);
    }
}

} // namespace ckptview::ui
