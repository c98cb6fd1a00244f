#pragma once

#include "core/report/treemap.h"
#include "ui/charts/chart.h"

#include <functional>
#include <optional>
#include <vector>

namespace ckptview::ui {

class TreemapView final : public Chart {
    Q_OBJECT

public:
    TreemapView();

    void setMap(TreemapPtr map);
    std::function<void(const Sink&)> csvWriter() const override;

Q_SIGNALS:
    void tensorsChosen(const QString& title, const std::vector<ckptview::TensorId>& tensors);

private:
    std::optional<std::size_t> tileAt(QPointF point) const;
    void choose(std::size_t tile);
    void drawWords(QPainter& painter, const PlacedTile& placed, const QColor& fill) const;
    void draw(QPainter& painter) override;
    QString describe(QPointF point) const override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

    TreemapPtr m_map;
    std::vector<PlacedTile> m_tiles;
    std::optional<std::size_t> m_cursor;
};

} // namespace ckptview::ui
