#include "ui/charts/curve_drawing.h"

#include "core/io/cancel.h"
#include "ui/theme/icons.h"

#include <QPainter>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ckptview::ui {

namespace {

constexpr std::size_t kFewSeries = 12;

void paintLine(QPainter& painter, const std::vector<QPointF>& points)
{
    // In short runs, since the time to stroke a wide path grows with its square.
    constexpr std::size_t kRun = 32;
    for (std::size_t start = 0; start < points.size();) {
        auto end = start;
        while (end < points.size() && end - start < kRun && !std::isnan(points[end].y())) {
            ++end;
        }
        if (end - start == 1) {
            painter.drawPoint(points[start]);
        } else {
            painter.drawPolyline(points.data() + start, static_cast<int>(end - start));
        }
        start = end - start == kRun ? end - 1 : end + 1;
    }
}

} // namespace

CurveView::Drawing::Drawing(CurveChart ofChart, CurveLook ofLook, std::pair<double, double> ofRange,
    QSizeF ofSize, double pixelRatio, Colours ofColours)
    : chart(std::move(ofChart))
    , look(std::move(ofLook))
    , range(ofRange)
    , size(ofSize)
    , inks(ofColours)
{
    const bool isFew = chart.series.size() <= kFewSeries;
    const auto columns = static_cast<std::size_t>(std::max(size.width() / (isFew ? 1 : 3), 8.0));
    std::vector<double> values;
    const auto addInRange = [&](const std::vector<ChartPoint>& line) {
        for (const auto& [x, y] : line) {
            if ((x >= range.first && x <= range.second) || line.size() <= 2) {
                values.push_back(y);
            }
        }
    };
    for (const auto& series : chart.series) {
        throwIfCancelled();
        addInRange(lines.emplace_back(thinned(series, range.first, range.second, columns, look.smoothing)));
        if (look.smoothing > 0 && isFew) {
            addInRange(rawLines.emplace_back(thinned(series, range.first, range.second, columns)));
        }
    }
    scale = Scale(values, chart.isLogarithmic);
    image = QImage(((size + QSizeF(12, 12)) * pixelRatio).toSize(), QImage::Format_ARGB32_Premultiplied);
    image.setDevicePixelRatio(pixelRatio);
    image.fill(Qt::transparent);
    QPainter painter(&image);
    painter.translate(6, 6);
    paint(painter);
}

QPointF CurveView::Drawing::place(ChartPoint point) const
{
    const double across = std::clamp((point.x - range.first) / (range.second - range.first), -1e3, 1e3);
    return {
        across * size.width(), std::isnan(point.y) ? NAN : (1 - scale.positionOf(point.y)) * size.height()};
}

void CurveView::Drawing::paint(QPainter& painter) const
{
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setClipRect(QRectF(QPointF(), size).adjusted(-5, -5, 5, 5), Qt::IntersectClip);
    const auto isChosen = [&](std::size_t i) {
        return std::ranges::find(look.chosen, chart.series[i].run) != look.chosen.end();
    };
    const auto stroke = [&](const std::vector<ChartPoint>& line, const QPen& pen) {
        std::vector<QPointF> points;
        std::ranges::transform(
            line, std::back_inserter(points), [this](ChartPoint point) { return place(point); });
        painter.setPen(pen);
        paintLine(painter, points);
    };
    std::vector<std::size_t> order(lines.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, isChosen);
    for (const auto i : order) {
        throwIfCancelled();
        const auto& series = chart.series[i];
        auto colour = inks.lineAt(series.style);
        if (!rawLines.empty()) {
            stroke(rawLines[i], QPen(QColor(colour.red(), colour.green(), colour.blue(), 55), 1));
        }
        colour.setAlpha(isChosen(i) || lines.size() <= kFewSeries ? 255 : 130);
        const bool isDense = static_cast<double>(lines[i].size()) > size.width() / 3;
        // The second of a pair is dashed, so that the first shows through where they are equal.
        const bool isSecond = look.chosen.size() == 2 && series.run == look.chosen.back() && !isDense;
        stroke(lines[i],
            QPen(colour,
                isDense || lines.size() > kFewSeries ? 1
                    : isChosen(i)                    ? 1.8
                                                     : 1.3,
                isSecond ? Qt::DashLine : Qt::SolidLine, Qt::RoundCap));
        const bool hasRoom = static_cast<double>(series.dots.size()) * (range.second - range.first)
            < size.width() / 5 * (chart.extent().second - chart.extent().first);
        for (std::size_t dot = 0; look.showsDots && hasRoom && (isChosen(i) || lines.size() <= kFewSeries)
            && dot < series.dots.size();
            ++dot) {
            if (std::isfinite(series.dots[dot].at.y)) {
                paintMarker(painter, place(series.dots[dot].at), isSecond ? 2.4 : 3, series.style, colour);
            }
        }
    }
    painter.restore();
}

} // namespace ckptview::ui
