#include "ui/charts/norms_view.h"

#include "core/io/text.h"
#include "core/report/layer_map.h"
#include "ui/look.h"

#include <QPainter>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>

namespace ckptview::ui {

NormsView::NormsView(const char* noun)
    : m_noun(noun)
{
    dropFrame();
    setAccessibleName(qs("L2 norm by " + m_noun));
    setObjectName(qs(m_noun + "Norms"));
}

void NormsView::setChannels(std::shared_ptr<const Channels> channels)
{
    m_channels = std::move(channels);
    setAccessibleDescription(summaryText());
    setMessage({});
}

std::function<void(const Sink&)> NormsView::csvWriter() const
{
    return [channels = m_channels, noun = m_noun](const Sink& sink) {
        Table table{"norms", "Norms", channels ? channels->norms.size() : 0};
        table.add(noun, noun, Unit::Count, [](std::size_t row) { return row; });
        table.add("l2", "L2 norm", Unit::Number, [&](std::size_t row) { return channels->norms[row]; });
        writeCsv(table, sink);
    };
}

QString NormsView::summaryText() const
{
    const auto& [median, largestAt, zeros, faint, nonFinite] = m_channels->summary;
    std::vector<std::string> parts;
    for (const auto& [count, words] :
        {std::pair(nonFinite, "with NaN or infinity"), {zeros, "all zero"}, {faint, "nearly zero"}}) {
        if (count > 0) {
            parts.push_back(withCommas(count) + " " + words);
        }
    }
    if (median > 0) {
        parts.push_back(fmt::format("{} {} is {} times the median", m_noun, withCommas(largestAt),
            shortNumber(m_channels->norms[largestAt] / median, 2)));
    }
    return qs(fmt::format("{}{}: {}", counted(m_channels->norms.size(), m_noun),
        m_channels->isOfChange ? " of B − A" : "", joined(parts, "; ")));
}

std::pair<std::size_t, std::size_t> NormsView::channelsAt(double x) const
{
    const auto count = m_channels->norms.size();
    const auto at = [&](double pixel) {
        return static_cast<std::size_t>(
            std::clamp((pixel - m_plot.left()) / m_plot.width(), 0.0, 1.0) * static_cast<double>(count));
    };
    const auto first = std::min(at(x), count - 1);
    return {first, std::max(at(x + 1), first + 1)};
}

void NormsView::draw(QPainter& painter)
{
    if (!m_channels) {
        return;
    }
    const auto& norms = m_channels->norms;
    const auto& summary = m_channels->summary;
    const double largest = norms[summary.largestAt];
    const Scale scale({0, largest > 0 ? largest : 1}, false);
    painter.setPen(colours().text);
    drawLabel(painter, QRectF(0, 0, width(), 1.4 * em()), Qt::AlignLeft, summaryText());
    m_plot = drawValueAxis(painter, QRectF(rect()).adjusted(0, 2.0 * em(), -4, -1.5 * em()), scale);
    const auto yOf = [&](double norm) { return m_plot.bottom() - scale.positionOf(norm) * m_plot.height(); };
    for (int pixel = 0; pixel < m_plot.width(); ++pixel) {
        const double x = m_plot.left() + pixel;
        const auto [first, end] = channelsAt(x);
        double low = HUGE_VAL;
        double high = 0;
        for (const double norm : std::span(norms).subspan(first, end - first)) {
            low = std::min(low, norm);
            high = std::isnan(norm) ? HUGE_VAL : std::max(high, norm);
        }
        painter.fillRect(QRectF(x, yOf(high), 1, m_plot.bottom() - yOf(high)),
            std::isinf(high) ? colours().error.ink : colours().accent);
        // Among its neighbours in one pixel, a dead channel would not show.
        if (low <= 1e-3 * summary.median) {
            painter.fillRect(QRectF(x - 1, m_plot.bottom() - px(7), 3, px(7)), colours().warningSign);
        }
    }
    const Scale across({0, static_cast<double>(norms.size())}, false);
    std::vector<std::pair<double, QString>> labels;
    for (const double tick : across.ticks(static_cast<int>(m_plot.width() / (5 * em())))) {
        if (tick == std::floor(tick) && tick < static_cast<double>(norms.size())) {
            labels.emplace_back(m_plot.left() + across.positionOf(tick + 0.5) * m_plot.width(),
                qs(withCommas(static_cast<std::uint64_t>(tick))));
        }
    }
    drawBottomLabels(painter, m_plot, labels);
}

QString NormsView::describe(QPointF point) const
{
    if (!m_channels || !m_plot.contains(point)) {
        return {};
    }
    const auto [first, end] = channelsAt(point.x());
    const auto norms = std::span(m_channels->norms).subspan(first, end - first);
    const auto [low, high] = std::ranges::minmax_element(
        norms, {}, [](double norm) { return std::isnan(norm) ? HUGE_VAL : norm; });
    const auto line = [&, offset = first](auto at) {
        return fmt::format("{} {}: {}", m_noun,
            withCommas(offset + static_cast<std::size_t>(at - norms.begin())), shortNumber(*at, 4));
    };
    return qs(line(high) + (low == high ? "" : "\n" + line(low)));
}

} // namespace ckptview::ui
