#include "ui/charts/kernel_view.h"

#include "ui/look.h"

#include <QPainter>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

namespace ckptview::ui {

KernelView::KernelView()
{
    dropFrame();
    setAccessibleName("Kernels in colour");
}

bool KernelView::suits(const Shape& shape)
{
    return shape.size() == 4 && shape[1] == 3 && shape[2] * shape[3] > 1 && shape[0] <= 2048 && shape[2] <= 32
        && shape[3] <= 32;
}

void KernelView::setKernels(std::shared_ptr<const Kernels> kernels)
{
    m_kernels = std::move(kernels);
    const auto& [shape, values] = *m_kernels;
    const auto area = shape[2] * shape[3];
    m_strip = QImage(static_cast<int>(shape[3]), static_cast<int>(shape[0] * shape[2]), QImage::Format_RGB32);
    auto* pixel = reinterpret_cast<QRgb*>(m_strip.bits());
    for (std::size_t output = 0; output < shape[0]; ++output) {
        const auto kernel = std::span(values).subspan(output * 3 * area, 3 * area);
        double largest = 0;
        for (const double value : kernel) {
            largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : HUGE_VAL;
        }
        const auto level = [&](std::size_t at) {
            return static_cast<int>(std::lround(127.5 + (largest > 0 ? kernel[at] / largest * 127 : 0)));
        };
        for (std::size_t at = 0; at < area; ++at) {
            *pixel++ = std::isinf(largest) ? kNonFiniteColour
                                           : qRgb(level(at), level(area + at), level(2 * area + at));
        }
    }
    setMessage({});
}

std::function<void(const Sink&)> KernelView::csvWriter() const
{
    return [kernels = m_kernels](const Sink& sink) {
        Table table{"kernels", "Kernels", kernels ? kernels->values.size() : 0};
        for (std::size_t axis = 0; kernels && axis < 4; ++axis) {
            table.add(std::array{"output", "channel", "row", "column"}.at(axis), "", Unit::Count,
                [stride = rowMajorStrides(kernels->shape)[axis], size = kernels->shape[axis]](
                    std::size_t row) { return row / stride % size; });
        }
        table.add("value", "", Unit::Number, [&](std::size_t row) { return kernels->values[row]; });
        writeCsv(table, sink);
    };
}

void KernelView::draw(QPainter& painter)
{
    m_boxes.clear();
    if (!m_kernels) {
        return;
    }
    drawLabel(painter, QRectF(0, 0, width(), 1.3 * em()), Qt::AlignLeft,
        "Each on its own scale. Grey is zero; magenta holds NaN or infinity.");
    const auto room = QRectF(rect()).adjusted(0, 1.5 * em(), 0, 0);
    const auto count = static_cast<int>(m_kernels->shape[0]);
    int side = static_cast<int>(room.height());
    while (side > 2 && (width() / side) * (static_cast<int>(room.height()) / side) < count) {
        --side;
    }
    const int across = std::max(width() / side, 1);
    const double rows = m_strip.height() / static_cast<double>(count);
    for (int output = 0; output < count; ++output) {
        const auto [row, column] = std::div(output, across);
        const int size = side - (side > 20 ? 2 : 1);
        painter.drawImage(
            m_boxes.emplace_back(column * side, std::round(room.top()) + row * side, size, size), m_strip,
            QRectF(0, output * rows, m_strip.width(), rows));
    }
}

QString KernelView::describe(QPointF point) const
{
    const auto found = std::ranges::find_if(m_boxes, [&](const QRectF& box) { return box.contains(point); });
    return found == m_boxes.end() ? QString() : QString("Output %1").arg(found - m_boxes.begin());
}

} // namespace ckptview::ui
