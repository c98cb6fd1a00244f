#pragma once

#include "core/model/array.h"
#include "ui/charts/chart.h"

#include <functional>
#include <memory>
#include <vector>

namespace ckptview::ui {

/// The kernels of a layer that reads red, green and blue, each as the small picture that it is.
class KernelView final : public Chart {
    Q_OBJECT

public:
    struct Kernels {
        Shape shape;
        std::vector<double> values;
    };

    KernelView();

    /// [outputs, 3, height, width], and small enough to be read whole.
    static bool suits(const Shape& shape);
    void setKernels(std::shared_ptr<const Kernels> kernels);
    std::function<void(const Sink&)> csvWriter() const override;

private:
    void draw(QPainter& painter) override;
    QString describe(QPointF point) const override;

    std::shared_ptr<const Kernels> m_kernels;
    /// All kernels, one below the other.
    QImage m_strip;
    std::vector<QRectF> m_boxes;
};

} // namespace ckptview::ui
