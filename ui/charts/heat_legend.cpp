#include "ui/charts/heat_legend.h"

#include "ui/look.h"

#include <QPainter>

#include <set>
#include <utility>

namespace ckptview::ui {

namespace {

constexpr int kLegendRampWidth = 96;

} // namespace

HeatLegend::HeatLegend()
{
    setFont(fontOf(Type::Caption));
    setFixedSize(0, px(18));
}

void HeatLegend::setMap(const LayerMap& map)
{
    using State = LayerReading::State;
    std::set<State> states;
    for (const auto& rows : map.rows) {
        for (const auto& row : rows) {
            for (const auto& cell : row.cells) {
                states.insert(cell.state);
            }
        }
    }
    m_before.clear();
    for (const auto& [state, words] : {std::pair(State::Same, "identical"), {State::Unmatched, "unmatched"},
             {State::Unknown, "no figure"}, {State::NonFinite, "NaN, infinity"}}) {
        m_before += states.contains(state) ? qs(symbolOf(state)) + " " + words + "     " : "";
    }
    const bool hasRamp = map.scaling == LayerMap::Scaling::Shared && !map.range.isEmpty();
    m_before += hasRamp ? qs(shortNumber(map.range.low, 2)) : "";
    m_first = hasRamp ? map.range.positionOf(map.range.low, map.scaling) : 0;
    m_after = hasRamp ? qs(shortNumber(map.range.high, 2)) : "";
    setFixedWidth(
        fontMetrics().horizontalAdvance(m_before + m_after) + (hasRamp ? px(kLegendRampWidth + 14) : 0));
    update();
}

void HeatLegend::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setPen(colours().faint);
    painter.drawText(rect(), Qt::AlignVCenter, m_before);
    painter.drawText(rect(), Qt::AlignVCenter | Qt::AlignRight, m_after);
    const QRectF ramp(fontMetrics().horizontalAdvance(m_before) + px(6), height() / 2.0 - px(4),
        px(kLegendRampWidth), px(8));
    QLinearGradient gradient(ramp.topLeft(), ramp.topRight());
    for (int stop = 0; stop <= 4; ++stop) {
        gradient.setColorAt(stop / 4.0, colours().heatAt(std::lerp(m_first, 1 - m_first, stop / 4.0)));
    }
    painter.fillRect(m_after.isEmpty() ? QRectF() : ramp, gradient);
}

} // namespace ckptview::ui
