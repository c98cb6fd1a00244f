#pragma once

#include "ui/saving.h"

#include <QWidget>

#include <optional>

namespace ckptview::ui {

/// What all charts share: the palette, axes, tooltips, and saving as PNG, SVG and CSV.
class Chart : public QWidget, public CsvSource {
    Q_OBJECT

public:
    Chart();

    /// Shown instead of the chart; "" to show the chart again.
    void setMessage(const QString& message);
    const QString& message() const { return m_message; }
    /// For a chart that stands under a heading of its own. The ring of the keyboard's focus stays.
    void dropFrame() { m_isFramed = false; }

    QByteArray toPng();
    QByteArray toSvg();
    /// Asks for a name and saves; `suffix` is "png" or "svg".
    void savePicture(const QString& suffix);

protected:
    virtual void draw(QPainter& painter) = 0;
    virtual QString describe(QPointF point) const = 0;

    /// Shows what describe() says of a place that the keyboard has reached.
    void announce(QPointF point);
    int em() const { return fontMetrics().height(); }
    /// Draws the left axis with its grid inside `frame`, and returns the room that is left for the data.
    QRectF drawValueAxis(QPainter& painter, QRectF frame, const Scale& scale) const;
    /// Labels below `plot` at these x positions, leaving out those that would collide.
    void drawBottomLabels(
        QPainter& painter, const QRectF& plot, const std::vector<std::pair<double, QString>>& labels) const;
    /// A dashed vertical line, with its words above the plot.
    void drawMark(QPainter& painter, const QRectF& plot, double x, const QString& text) const;
    /// A colour ramp at the right of `frame`; returns the room that is left.
    QRectF drawRamp(QPainter& painter, QRectF frame, const Scale& scale,
        const std::function<QColor(double)>& colourAt) const;
    void drawLabel(QPainter& painter, const QRectF& box, int alignment, const QString& text) const;

    bool event(QEvent* event) override;

private:
    void paintEvent(QPaintEvent* event) final;
    void contextMenuEvent(QContextMenuEvent* event) final;
    void paintAll(QPainter& painter);

    QString m_message;
    bool m_isFramed = true;
};

/// A chart whose columns are checkpoints or layers, which the mouse and the keyboard can choose.
class ColumnChart : public Chart {
    Q_OBJECT

public:
    /// Outlines a column, as the first of two picks.
    void setPicked(std::optional<std::size_t> column);

Q_SIGNALS:
    /// By a click or Enter.
    void columnActivated(std::size_t column);
    /// By a click with Ctrl or Shift, or by Space.
    void columnPicked(std::size_t column);

protected:
    /// Call from draw().
    void layOutColumns(QPainter& painter, const QRectF& plot, const std::vector<std::string>& labels);
    void drawCursors(QPainter& painter) const;
    double centreOf(std::size_t column) const
    {
        return m_plot.left() + (static_cast<double>(column) + 0.5) * columnWidth();
    }
    double columnWidth() const
    {
        return m_plot.width() / static_cast<double>(std::max<std::size_t>(m_columns, 1));
    }
    std::optional<std::size_t> columnAt(QPointF point) const;
    const QRectF& plot() const { return m_plot; }
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    QRectF m_plot;
    std::size_t m_columns = 0;
    std::optional<std::size_t> m_cursor;
    std::optional<std::size_t> m_picked;
};

} // namespace ckptview::ui
