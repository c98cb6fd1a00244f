#pragma once

#include "ui/charts/chart.h"
#include "ui/jobs.h"

#include <QImage>
#include <QToolButton>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace ckptview::ui {

/// How the charts of a page are drawn, all alike.
struct CurveLook {
    double smoothing = 0;
    bool showsDots = true;
    /// The range that is zoomed to, and the crosshair, for the charts whose axis is `axis`.
    std::string axis;
    std::optional<std::pair<double, double>> zoom;
    std::optional<double> crosshair;
    /// The runs that stand out.
    std::vector<std::size_t> chosen;
};

/// Series on a numeric axis. The lines are thinned and painted off the UI thread.
class CurveView final : public Chart {
    Q_OBJECT

public:
    CurveView();

    void setChart(CurveChart chart);
    const CurveChart& chart() const { return m_chart; }
    void setLook(const CurveLook& look);
    /// Names the series inside the chart, where no table beside it does.
    void showKey() { m_showsKey = true; }
    std::function<void(const Sink&)> csvWriter() const override;

Q_SIGNALS:
    void crosshairMoved(double x);
    /// Equal ends undo the zoom.
    void zoomed(double low, double high);
    /// By a click or Enter, and by a click with Ctrl or Space.
    void dotActivated(std::size_t run, std::size_t point);
    void dotPicked(std::size_t run, std::size_t point);

private:
    struct Drawing;

    void draw(QPainter& painter) override;
    QString describe(QPointF point) const override;
    void redraw();
    void drawAxes(QPainter& painter) const;
    void drawMarks(QPainter& painter) const;
    void drawCrosshair(QPainter& painter) const;
    void drawKey(QPainter& painter) const;

    QRectF plotArea() const;
    std::pair<double, double> range() const;
    double pixelOf(double x) const;
    double valueAt(double pixel) const;
    /// The series, and the dot of it.
    std::optional<std::pair<const CurveSeries*, const CurveSeries::Dot*>> dotAt(QPointF point) const;
    void zoomAbout(double x, double factor);
    void stepCrosshair(bool isForward);

    void resizeEvent(QResizeEvent* event) override;
    void changeEvent(QEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

    CurveChart m_chart;
    CurveLook m_look;
    std::shared_ptr<const Drawing> m_drawing;
    std::optional<std::pair<double, double>> m_drag;
    Job m_job;
    QToolButton* m_log;
    bool m_userChoseScale = false;
    bool m_showsKey = false;
    bool m_isStale = false;
};

} // namespace ckptview::ui
