#pragma once

#include "core/report/layer_map.h"

#include <QWidget>

namespace ckptview::ui {

/// The ends of a layer map's shared scale, and the symbols that it holds.
class HeatLegend final : public QWidget {
public:
    HeatLegend();

    void setMap(const LayerMap& map);

private:
    void paintEvent(QPaintEvent* event) override;

    QString m_before;
    QString m_after;
    /// The part of the colours that the values span.
    double m_first = 0;
};

} // namespace ckptview::ui
