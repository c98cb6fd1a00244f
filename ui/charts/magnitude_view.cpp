#include "ui/charts/magnitude_view.h"

#include "core/io/text.h"
#include "ui/look.h"

#include <QPainter>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace ckptview::ui {

MagnitudeView::MagnitudeView()
{
    dropFrame();
    setAccessibleName("Values by magnitude");
    setFont(fontOf(Type::Caption));
    setMinimumHeight(px(64));
}

void MagnitudeView::setMagnitudes(Magnitudes magnitudes)
{
    m_magnitudes = std::move(magnitudes);
    setMessage({});
}

std::function<void(const Sink&)> MagnitudeView::csvWriter() const
{
    return [magnitudes = m_magnitudes](const Sink& sink) { writeCsv(magnitudeTable(magnitudes), sink); };
}

void MagnitudeView::draw(QPainter& painter)
{
    const auto& counts = m_magnitudes.counts;
    if (counts.empty()) {
        return;
    }
    const auto plot = QRectF(rect()).adjusted(0, 2, 0, -1.4 * em());
    const double step = plot.width() / static_cast<double>(counts.size());
    const auto tallest = static_cast<double>(std::max<std::uint64_t>(std::ranges::max(counts), 1));
    std::vector<std::pair<double, QString>> labels;
    for (std::size_t bin = 0; bin < counts.size(); ++bin) {
        const double x = step * static_cast<double>(bin);
        const double height =
            counts[bin] == 0 ? 0 : std::max(plot.height() * static_cast<double>(counts[bin]) / tallest, 1.0);
        painter.fillRect(QRectF(x, plot.bottom() - height, step > 5 ? step - 2 : std::max(step, 1.0), height),
            colours().accent);
        if (bin > 0 && (m_magnitudes.firstBin + static_cast<int>(bin)) % Magnitudes::kBinsInDecade == 0) {
            labels.emplace_back(x - 1, qs(shortNumber(m_magnitudes.edge(bin), 2)));
        }
    }
    drawBottomLabels(painter, plot, labels);
}

QString MagnitudeView::describe(QPointF point) const
{
    const auto& counts = m_magnitudes.counts;
    const auto bin =
        static_cast<std::size_t>(std::max(point.x(), 0.0) / width() * static_cast<double>(counts.size()));
    return bin >= counts.size()
        ? QString()
        : qs(fmt::format("{} to {}\n{}", bin == 0 ? "Above 0, up" : shortNumber(m_magnitudes.edge(bin), 2),
              shortNumber(m_magnitudes.edge(bin + 1), 2), counted(counts[bin], "value")));
}

} // namespace ckptview::ui
