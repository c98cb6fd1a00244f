#pragma once

#include <QLabel>

namespace ckptview::ui {

/// A band in the sidebar's colour along the top or the foot of the window.
class Strip final : public QWidget {
public:
    /// Takes `row`, which may be null.
    Strip(Qt::Edge edge, QLayout* row);

private:
    void paintEvent(QPaintEvent* event) override;

    Qt::Edge m_edge;
};

/// One faint line, which loses its middle rather than widen the window.
class ElidedLabel final : public QLabel {
public:
    explicit ElidedLabel(const QString& text = {});

    QSize minimumSizeHint() const override { return {1, fontMetrics().height()}; }

private:
    void paintEvent(QPaintEvent* event) override;
};

} // namespace ckptview::ui
