#pragma once

#include "ui/charts/curve_view.h"
#include "ui/theme/theme.h"

#include <utility>
#include <vector>

namespace ckptview::ui {

/// A chart's lines as they were last thinned, and painted.
struct CurveView::Drawing {
    /// From any thread.
    Drawing(CurveChart ofChart, CurveLook ofLook, std::pair<double, double> ofRange, QSizeF ofSize,
        double pixelRatio, Colours ofColours);

    /// Inside an area of `size` at the origin.
    QPointF place(ChartPoint point) const;
    void paint(QPainter& painter) const;

    CurveChart chart;
    CurveLook look;
    std::pair<double, double> range;
    QSizeF size;
    Colours inks;
    std::vector<std::vector<ChartPoint>> lines;
    /// Unsmoothed, to stand faintly behind a few smoothed ones.
    std::vector<std::vector<ChartPoint>> rawLines;
    Scale scale{{}, false};
    QImage image;
};

} // namespace ckptview::ui
