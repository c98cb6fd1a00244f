#include "ui/charts/curve_view.h"

#include "ui/charts/curve_drawing.h"
#include "ui/look.h"
#include "ui/theme/icons.h"

#include <QKeyEvent>
#include <QPaintEngine>
#include <QPainter>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ckptview::ui {

namespace {

QString positionText(double x)
{
    return qs(cellText(wholeIfItIs(x), x == std::floor(x) ? Unit::Count : Unit::Number));
}

} // namespace

CurveView::CurveView()
    : m_log(new QToolButton(this))
{
    setMinimumSize(px(220), px(140));
    m_log->setText("Log");
    m_log->setCheckable(true);
    m_log->setFocusPolicy(Qt::NoFocus);
    m_log->setAccessibleName("Logarithmic scale");
    m_log->setToolTip("Logarithmic scale (L)");
    m_log->setFont(fontOf(Type::Caption));
    connect(m_log, &QToolButton::clicked, this, [this] {
        m_userChoseScale = true;
        redraw();
    });
}

void CurveView::setChart(CurveChart chart)
{
    m_userChoseScale = m_userChoseScale && chart.title == m_chart.title;
    if (chart.title != m_chart.title) {
        m_drawing.reset();
    }
    m_chart = std::move(chart);
    m_log->setChecked(m_userChoseScale ? m_log->isChecked() : m_chart.isLogarithmic);
    m_log->setHidden(m_chart.series.empty());
    setAccessibleName(oneLine(m_chart.title));
    redraw();
}

void CurveView::setLook(const CurveLook& look)
{
    const auto before = std::tuple(m_look.smoothing, m_look.showsDots, range(), m_look.chosen);
    m_look = look;
    if (before != std::tuple(m_look.smoothing, m_look.showsDots, range(), m_look.chosen)) {
        redraw();
    }
    update();
}

void CurveView::redraw()
{
    // A slow drawing is let finish, or a live run would never get one.
    m_isStale = m_job.isRunning();
    if (m_isStale) {
        return;
    }
    m_chart.isLogarithmic = m_log->isChecked();
    m_job.start(
        [chart = m_chart, look = m_look, shown = range(), size = plotArea().size(),
            ratio = devicePixelRatioF(), inks = colours()] {
            return std::make_shared<const Drawing>(chart, look, shown, size, ratio, inks);
        },
        [this](std::shared_ptr<const Drawing> drawing) {
            m_drawing = std::move(drawing);
            update();
            if (m_isStale) {
                redraw();
            }
        });
}

std::function<void(const Sink&)> CurveView::csvWriter() const
{
    return [chart = m_chart](const Sink& sink) { writeCsv(tableOf({chart}, "curve", chart.title), sink); };
}

QRectF CurveView::plotArea() const
{
    const QRectF area = QRectF(rect()).adjusted(px(58), px(m_showsKey ? 54 : 42), -px(14), -px(28));
    return {area.topLeft(), area.size().expandedTo({20, 20})};
}

std::pair<double, double> CurveView::range() const
{
    return m_look.axis == m_chart.axis ? m_look.zoom.value_or(m_chart.extent()) : m_chart.extent();
}

double CurveView::pixelOf(double x) const
{
    const auto [low, high] = range();
    return plotArea().left() + (x - low) / (high - low) * plotArea().width();
}

double CurveView::valueAt(double pixel) const
{
    const auto [low, high] = range();
    return std::lerp(low, high, std::clamp((pixel - plotArea().left()) / plotArea().width(), 0.0, 1.0));
}

void CurveView::draw(QPainter& painter)
{
    painter.setFont(fontOf(Type::Heading));
    painter.setPen(colours().text);
    const QRectF title(px(kPadding), px(6), width() - px(80), px(20));
    painter.drawText(title, Qt::AlignVCenter,
        painter.fontMetrics().elidedText(
            oneLine(m_chart.title), Qt::ElideMiddle, static_cast<int>(title.width())));
    painter.setFont(fontOf(Type::Caption));
    if (!m_drawing) {
        return;
    }
    drawAxes(painter);
    drawMarks(painter);
    drawKey(painter);
    const auto area = plotArea();
    if (painter.paintEngine()->type() == QPaintEngine::SVG
        || painter.device()->devType() == QInternal::Image) {
        painter.translate(area.topLeft());
        m_drawing->paint(painter);
        painter.translate(-area.topLeft());
    } else {
        painter.drawImage(area.adjusted(-6, -6, 6, 6), m_drawing->image);
    }
    drawCrosshair(painter);
}

void CurveView::drawAxes(QPainter& painter) const
{
    const auto area = plotArea();
    const auto& scale = m_drawing->scale;
    for (const double tick : scale.ticks(static_cast<int>(area.height() / px(34)))) {
        const double y = std::round(area.bottom() - scale.positionOf(tick) * area.height());
        painter.fillRect(QRectF(area.left(), y, area.width(), 1), colours().grid);
        painter.setPen(colours().faint);
        painter.drawText(QRectF(0, y - em(), area.left() - px(6), 2 * em()),
            Qt::AlignRight | Qt::AlignVCenter, qs(scale.labelOf(tick)));
    }
    painter.fillRect(QRectF(area.left(), area.bottom() + px(5), area.width(), 1), colours().border);
    const auto axis = qs(m_chart.axis);
    const double axisLeft = width() - px(kGap) - painter.fontMetrics().horizontalAdvance(axis);
    const QRectF row(0, area.bottom() + px(8), width() - px(kGap), px(16));
    painter.drawText(row, Qt::AlignRight | Qt::AlignVCenter, axis);
    for (const double tick :
        Scale({range().first, range().second}, false).ticks(static_cast<int>(area.width() / px(90)))) {
        const auto text = positionText(std::round(tick * 1e6) / 1e6);
        const double half = painter.fontMetrics().horizontalAdvance(text) / 2.0;
        if (pixelOf(tick) + half + px(6) < axisLeft) {
            painter.drawText(
                QRectF(pixelOf(tick) - half, row.top(), 2 * half + 2, row.height()), Qt::AlignVCenter, text);
        }
    }
}

void CurveView::drawMarks(QPainter& painter) const
{
    const auto area = plotArea();
    const double side = px(kIconSize);
    for (const auto& mark : m_chart.marks) {
        const double x = pixelOf(mark.x);
        if (x < area.left() - 1 || x > area.right() + 1) {
            continue;
        }
        if (mark.mark != Mark::Note) {
            painter.setPen(QPen(colours().toneOf(mark.mark).ink, 1, Qt::DashLine));
            painter.drawLine(QLineF(x, area.top(), x, area.bottom() + px(5)));
        }
        paintMark(painter, {x - side / 2, area.top() - side - 2, side, side}, mark.mark);
    }
}

void CurveView::drawKey(QPainter& painter) const
{
    double x = px(kPadding);
    for (std::size_t i = 0; m_showsKey && i < m_chart.series.size(); ++i) {
        const auto name = oneLine(m_chart.series[i].name);
        paintSwatch(painter, {x, 1.0 * px(28), 1.0 * px(16), 1.0 * px(16)}, m_chart.series[i].style);
        painter.setPen(colours().muted);
        painter.drawText(QRectF(x + px(19), px(28), width(), px(16)), Qt::AlignVCenter, name);
        x += px(28) + painter.fontMetrics().horizontalAdvance(name);
    }
}

void CurveView::drawCrosshair(QPainter& painter) const
{
    const auto area = plotArea();
    if (m_drag) {
        auto tint = colours().accent;
        tint.setAlpha(40);
        painter.fillRect(
            QRectF(QPointF(m_drag->first, area.top()), QPointF(m_drag->second, area.bottom())).normalized(),
            tint);
    }
    const double at = m_look.crosshair.value_or(NAN);
    if (const double x = std::round(pixelOf(at));
        m_look.axis == m_chart.axis && x >= area.left() - 1 && x <= area.right() + 1) {
        painter.fillRect(QRectF(x, area.top(), 1, area.height() + px(8)), colours().text);
        const auto text = positionText(at);
        paintBadge(painter, std::min(x - badgeWidth(text) / 2, width() - badgeWidth(text) - 2),
            area.bottom() + px(16), text, colours().page, colours().text);
    }
}

std::optional<std::pair<const CurveSeries*, const CurveSeries::Dot*>> CurveView::dotAt(QPointF point) const
{
    std::optional<std::pair<const CurveSeries*, const CurveSeries::Dot*>> nearest;
    double least = px(7);
    for (std::size_t i = 0; m_drawing && m_look.showsDots && i < m_chart.series.size(); ++i) {
        for (const auto& dot : m_chart.series[i].dots) {
            if (const double distance =
                    QLineF(m_drawing->place(dot.at) + plotArea().topLeft(), point).length();
                distance < least) {
                least = distance;
                nearest = {&m_chart.series[i], &dot};
            }
        }
    }
    return nearest;
}

QString CurveView::describe(QPointF point) const
{
    if (const auto found = dotAt(point)) {
        const auto& [series, dot] = *found;
        return QString("%1, %2 %3: %4\nClick to open this checkpoint; Ctrl+click two to compare them.")
            .arg(oneLine(series->name), qs(m_chart.axis), positionText(dot->at.x),
                qs(cellText(dot->at.y, Unit::Number)));
    }
    QStringList details;
    for (const auto& mark : m_chart.marks) {
        if (std::abs(pixelOf(mark.x) - point.x()) < px(8) && point.y() < plotArea().top()
            && details.size() < 8) {
            details << oneLine(mark.detail);
        }
    }
    return details.join("\n\n");
}

void CurveView::zoomAbout(double x, double factor)
{
    const auto [low, high] = range();
    const auto [first, last] = m_chart.extent();
    const double from = std::max(first, x - (x - low) * factor);
    const double to = std::min(last, x + (high - x) * factor);
    if (to - from > 1e-6 * (last - first)) {
        Q_EMIT zoomed(from, from == first && to == last ? from : to);
    }
}

/// From checkpoint to checkpoint, or where there are none in fiftieths of what is shown.
void CurveView::stepCrosshair(bool isForward)
{
    const auto [low, high] = range();
    const double sign = isForward ? 1 : -1;
    const double from = m_look.crosshair && m_look.axis == m_chart.axis ? m_look.crosshair.value_or(0)
        : isForward                                                     ? low - 1
                                                                        : high + 1;
    std::optional<double> next;
    for (const auto& series : m_chart.series) {
        for (const auto& dot : series.dots) {
            if (sign * dot.at.x > sign * from && dot.at.x >= low && dot.at.x <= high
                && (!next || sign * dot.at.x < sign * *next)) {
                next = dot.at.x;
            }
        }
    }
    Q_EMIT crosshairMoved(
        next.value_or(std::clamp(std::round(from + sign * std::max((high - low) / 50, 1.0)), low, high)));
}

void CurveView::resizeEvent(QResizeEvent* /*event*/)
{
    m_log->setGeometry(width() - px(50), px(6), px(40), px(20));
    redraw();
}

void CurveView::changeEvent(QEvent* event)
{
    if (event->type() == QEvent::PaletteChange) {
        redraw();
    }
}

void CurveView::mousePressEvent(QMouseEvent* event)
{
    if (event->button() == Qt::LeftButton) {
        m_drag = {event->position().x(), event->position().x()};
    }
}

void CurveView::mouseMoveEvent(QMouseEvent* event)
{
    if (m_drag) {
        m_drag->second = event->position().x();
        update();
    }
    // It snaps to what was logged, so that the figures beside it are real ones.
    const double x = valueAt(event->position().x());
    std::optional<double> nearest;
    for (const auto& series : m_chart.series) {
        if (const auto index = series.indexNear(x);
            index && (!nearest || std::abs(series.xAt(*index) - x) < std::abs(*nearest - x))) {
            nearest = series.xAt(*index);
        }
    }
    if (nearest && nearest != m_look.crosshair) {
        Q_EMIT crosshairMoved(*nearest);
    }
}

void CurveView::mouseReleaseEvent(QMouseEvent* event)
{
    const auto drag = std::exchange(m_drag, std::nullopt);
    update();
    if (drag && std::abs(drag->second - drag->first) > px(6)) {
        Q_EMIT zoomed(
            valueAt(std::min(drag->first, drag->second)), valueAt(std::max(drag->first, drag->second)));
    } else if (const auto found = drag ? dotAt(event->position()) : std::nullopt) {
        if (event->modifiers().testAnyFlags(Qt::ControlModifier | Qt::ShiftModifier)) {
            Q_EMIT dotPicked(found->first->run, found->second->point);
        } else {
            Q_EMIT dotActivated(found->first->run, found->second->point);
        }
    }
}

void CurveView::mouseDoubleClickEvent(QMouseEvent* /*event*/)
{
    Q_EMIT zoomed(0, 0);
}

void CurveView::wheelEvent(QWheelEvent* event)
{
    // Without Ctrl, the wheel scrolls the page.
    event->setAccepted(event->modifiers().testFlag(Qt::ControlModifier));
    if (event->isAccepted()) {
        zoomAbout(valueAt(event->position().x()), std::pow(0.8, event->angleDelta().y() / 120.0));
    }
}

void CurveView::keyPressEvent(QKeyEvent* event)
{
    const int key = event->key();
    const double at = m_look.crosshair.value_or(std::midpoint(range().first, range().second));
    if (key == Qt::Key_Left || key == Qt::Key_Right) {
        stepCrosshair(key == Qt::Key_Right);
    } else if (key == Qt::Key_Plus || key == Qt::Key_Equal || key == Qt::Key_Minus) {
        zoomAbout(std::clamp(at, range().first, range().second), key == Qt::Key_Minus ? 2 : 0.5);
    } else if (key == Qt::Key_0) {
        Q_EMIT zoomed(0, 0);
    } else if (key == Qt::Key_L) {
        m_log->click();
    } else if (key == Qt::Key_Return || key == Qt::Key_Enter || key == Qt::Key_Space) {
        for (const auto& series : m_chart.series) {
            const auto dot =
                std::ranges::find(series.dots, at, [](const CurveSeries::Dot& each) { return each.at.x; });
            if (dot == series.dots.end() || (!m_look.chosen.empty() && series.run != m_look.chosen.front())) {
                continue;
            }
            if (key == Qt::Key_Space) {
                Q_EMIT dotPicked(series.run, dot->point);
            } else {
                Q_EMIT dotActivated(series.run, dot->point);
            }
            return;
        }
    } else {
        Chart::keyPressEvent(event);
    }
}

} // namespace ckptview::ui
