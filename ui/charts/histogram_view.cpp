#include "ui/charts/histogram_view.h"

#include "core/io/text.h"
#include "core/report/histogram_table.h"
#include "ui/look.h"

#include <QPainter>

namespace ckptview::ui {

void HistogramView::setHistograms(std::vector<Histogram> histograms, bool byExponent, bool logCounts)
{
    m_histograms = std::move(histograms);
    m_byExponent = byExponent;
    m_logCounts = logCounts;
    setMessage(!m_histograms.empty() && !m_histograms.front().counts.empty() ? ""
            : byExponent ? "No value is finite and other than zero."
                         : "No value is finite.");
}

std::function<void(const Sink&)> HistogramView::csvWriter() const
{
    return [histograms = m_histograms, byExponent = m_byExponent](
               const Sink& sink) { writeCsv(histogramTable(histograms, byExponent), sink); };
}

void HistogramView::draw(QPainter& painter)
{
    if (m_histograms.empty()) {
        return;
    }
    const double line = em();
    const auto& first = m_histograms.front();
    std::uint64_t tallest = 2;
    for (const auto& histogram : m_histograms) {
        tallest = std::max(tallest, std::ranges::max(histogram.counts));
    }
    // A count of one must still rise above the floor of a logarithmic axis.
    const Scale counts({m_logCounts ? 0.5 : 0, static_cast<double>(tallest)}, m_logCounts);
    m_plot = drawValueAxis(painter, QRectF(rect()).adjusted(8, 1.6 * line, -line, -1.6 * line), counts);
    const Scale values({first.low, first.high}, false);
    const auto xOf = [&](double value) { return m_plot.left() + values.positionOf(value) * m_plot.width(); };
    std::vector<std::pair<double, QString>> labels;
    for (const double tick : values.ticks(static_cast<int>(m_plot.width() / (4 * line)))) {
        labels.emplace_back(xOf(tick), (m_byExponent ? "2^" : "") + qs(values.labelOf(tick)));
    }
    drawBottomLabels(painter, m_plot, labels);

    const double binWidth = m_plot.width() / static_cast<double>(first.counts.size());
    for (std::size_t side = 0; side < m_histograms.size(); ++side) {
        QPolygonF outline{m_plot.bottomLeft()};
        for (double x = m_plot.left(); const auto count : m_histograms[side].counts) {
            // One outlier keeps two pixels, however tall the rest is.
            const double y = m_plot.bottom()
                - (count == 0
                        ? 0
                        : std::max(2.0, counts.positionOf(static_cast<double>(count)) * m_plot.height()));
            outline << QPointF(x, y) << QPointF(x + binWidth, y);
            x += binWidth;
        }
        outline << m_plot.bottomRight();
        painter.setPen(side == 0 ? QPen(Qt::NoPen) : QPen(colours().seriesAt(side), 2));
        painter.setBrush(blend(colours().page, colours().seriesAt(side), m_histograms.size() > 1 ? 0.55 : 1));
        if (side == 0) {
            painter.drawPolygon(outline);
        } else {
            painter.drawPolyline(outline);
        }
        painter.setPen(colours().seriesAt(side));
        if (m_histograms.size() > 1) {
            drawLabel(painter,
                {m_plot.left() + 5 * line * static_cast<double>(side), 0.3 * line, 5 * line, line},
                Qt::AlignLeft, side == 0 ? "A: filled" : "B: outline");
        }
    }
    if (m_byExponent) {
        drawMark(painter, m_plot, xOf(-24), m_histograms.size() > 1 ? "" : "float16 from");
        drawMark(painter, m_plot, xOf(16), "float16 to");
    }
}

QString HistogramView::describe(QPointF point) const
{
    if (m_histograms.empty() || !m_plot.contains(point)) {
        return {};
    }
    const auto& first = m_histograms.front();
    const auto bin = std::min(static_cast<std::size_t>((point.x() - m_plot.left()) / m_plot.width()
                                  * static_cast<double>(first.counts.size())),
        first.counts.size() - 1);
    std::vector<std::string> counts;
    for (const auto& histogram : m_histograms) {
        counts.push_back((m_histograms.size() == 1 ? ""
                                 : counts.empty()  ? "A: "
                                                   : "B: ")
            + counted(histogram.counts[bin], "value"));
    }
    return QString(m_byExponent ? "Magnitude 2^%1 to 2^%2\n%3" : "%1 to %2\n%3")
        .arg(first.edge(bin), 0, 'g', 5)
        .arg(first.edge(bin + 1), 0, 'g', 5)
        .arg(qs(joined(counts, "\n")));
}

} // namespace ckptview::ui
