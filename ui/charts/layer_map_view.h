#pragma once

#include "core/report/layer_map.h"
#include "ui/charts/chart.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace ckptview::ui {

/// Kinds of tensor down and repeated blocks across. It is as tall as its rows.
class LayerMapView final : public Chart {
    Q_OBJECT

public:
    /// The rows grow thinner, within limits, to fit in `room` pixels.
    explicit LayerMapView(int room = 260);

    void setMap(LayerMapPtr map);
    const LayerMapPtr& map() const { return m_map; }
    /// Rings the cell of that item, if it has one.
    void setCurrent(std::uint32_t id);
    /// The middle of that item's cell, or of none.
    QPoint centreOf(std::uint32_t id) const;
    std::function<void(const Sink&)> csvWriter() const override;

Q_SIGNALS:
    void itemChosen(std::uint32_t id);

private:
    struct Place {
        std::size_t panel = 0;
        std::size_t row = 0;
        std::size_t column = 0;
        bool operator==(const Place&) const = default;
    };

    void layOut();
    std::optional<Place> placeOf(std::uint32_t id) const;
    std::optional<Place> placeAt(QPointF point) const;
    double labelRoom() const;
    double cellWidth(std::size_t panel) const;
    QRectF boxOf(const Place& place) const;
    void choose(const Place& place);
    void drawHeading(QPainter& painter, std::size_t panel) const;
    void drawRowLabel(QPainter& painter, const Place& place) const;
    void drawCells(QPainter& painter, Place place) const;
    void drawScale(QPainter& painter, const QRectF& box, LayerMap::Range range) const;
    void draw(QPainter& painter) override;
    QString describe(QPointF point) const override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

    int m_room;
    LayerMapPtr m_map;
    /// For each panel, the top of each row.
    std::vector<std::vector<int>> m_tops;
    int m_rowHeight = 0;
    int m_labelWidth = 0;
    std::optional<Place> m_current;
    std::optional<Place> m_hovered;
};

} // namespace ckptview::ui
