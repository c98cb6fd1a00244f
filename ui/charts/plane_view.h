#pragma once

#include "core/report/slice.h"
#include "ui/charts/chart.h"
#include "ui/jobs.h"

#include <QImage>

namespace ckptview::ui {

/// A heat map of a slice. The wheel or + and - zoom, dragging or the arrows pan, and 0 shows it all.
class PlaneView final : public Chart {
    Q_OBJECT

public:
    PlaneView() { dropFrame(); }

    void setSlice(SlicePtr slice);
    void setTitle(const QString& title) { m_title = title; }
    /// The value at which the colours end.
    double topOfScale() const { return m_picture ? m_picture->high : 0; }
    /// What is on screen; null until it has been read.
    const ReducedPlane* reduced() const { return m_picture ? &m_picture->reduced : nullptr; }
    std::function<void(const Sink&)> csvWriter() const override;

private:
    struct Picture {
        ReducedPlane reduced;
        /// Indexed, so that its colours can follow the theme.
        QImage image;
        double low = 0;
        double high = 0;
        bool isSigned = false;
        /// Where the colours end before the values do, the value that lies furthest out.
        std::optional<double> clipped;
        /// Cells with NaN or infinity, which get a ring so that one pixel is not missed.
        std::vector<std::size_t> alarms;
    };

    static std::shared_ptr<const Picture> paintPicture(ReducedPlane reduced);
    void request();
    void zoom(double factor, QPointF anchor);
    void moveTo(double row, double column, std::uint64_t rows, std::uint64_t columns);

    void draw(QPainter& painter) override;
    void drawTileGaps(QPainter& painter) const;
    QString describe(QPointF point) const override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;

    QString m_title;
    SlicePtr m_slice;
    PlaneWindow m_window;
    std::shared_ptr<const Picture> m_picture;
    QRectF m_plot;
    QPointF m_dragStart;
    PlaneWindow m_dragWindow;
    Job m_job;
};

} // namespace ckptview::ui
