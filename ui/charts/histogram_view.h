#pragma once

#include "core/numerics/distribution.h"
#include "ui/charts/chart.h"

namespace ckptview::ui {

/// One histogram as bars, or two over the same bins as bars (A) and an outline (B).
class HistogramView final : public Chart {
    Q_OBJECT

public:
    HistogramView() { dropFrame(); }

    void setHistograms(std::vector<Histogram> histograms, bool byExponent, bool logCounts);
    const std::vector<Histogram>& histograms() const { return m_histograms; }
    std::function<void(const Sink&)> csvWriter() const override;

private:
    void draw(QPainter& painter) override;
    QString describe(QPointF point) const override;

    std::vector<Histogram> m_histograms;
    bool m_byExponent = false;
    bool m_logCounts = false;
    QRectF m_plot;
};

} // namespace ckptview::ui
