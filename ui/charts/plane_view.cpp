#include "ui/charts/plane_view.h"

#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"
#include "core/report/layer_map.h"
#include "ui/documents/outage.h"
#include "ui/look.h"

#include <QKeyEvent>
#include <QPainter>

#include <cmath>

namespace ckptview::ui {
namespace {

/// The index after the last is for NaN and infinity.
constexpr int kLastPlaneColour = 254;

double asReal(std::uint64_t number)
{
    return static_cast<double>(number);
}

} // namespace

void PlaneView::setSlice(SlicePtr slice)
{
    const bool keepsZoom = m_slice && slice && m_slice->plane.shape == slice->plane.shape
        && m_slice->tensorShape == slice->tensorShape;
    m_slice = std::move(slice);
    m_picture.reset();
    m_job.cancel();
    if (!m_slice) {
        return;
    }
    if (!keepsZoom) {
        m_window = {0, 0, m_slice->rows(), m_slice->columns()};
    }
    setMessage("Reading…");
    request();
}

std::function<void(const Sink&)> PlaneView::csvWriter() const
{
    return [slice = m_slice](const Sink& sink) {
        if (slice) {
            writeSliceCsv(*slice, sink);
        }
    };
}

std::shared_ptr<const PlaneView::Picture> PlaneView::paintPicture(ReducedPlane reduced)
{
    const auto picture = std::make_shared<Picture>(Picture{std::move(reduced), {}, HUGE_VAL, -HUGE_VAL});
    const auto& cells = picture->reduced.cells;
    std::vector<double> sizes;
    for (const double value : cells) {
        if (std::isfinite(value)) {
            std::tie(picture->low, picture->high) =
                std::pair(std::min(picture->low, value), std::max(picture->high, value));
        }
        // Without the zeros, or a sparse tensor would have no scale.
        if (std::isfinite(value) && value != 0) {
            sizes.push_back(std::abs(value));
        }
    }
    const double furthest = -picture->low > picture->high ? picture->low : picture->high;
    double top = sizes.empty() ? 0 : std::abs(furthest);
    if (!sizes.empty()) {
        const auto percentile = sizes.begin() + static_cast<std::ptrdiff_t>((sizes.size() - 1) * 99 / 100);
        std::ranges::nth_element(sizes, percentile);
        if (*percentile < top / 1.5 && *percentile > picture->low) {
            top = *percentile;
            picture->clipped = furthest;
        }
    }
    // Signed values get a scale that is centred on zero.
    picture->isSigned = picture->low < 0 || top == 0;
    std::tie(picture->low, picture->high) = std::pair(picture->isSigned ? -top : picture->low, top);
    const Scale scale({picture->low, picture->high}, false);
    const auto columns = picture->reduced.columns;
    picture->image =
        QImage(static_cast<int>(columns), static_cast<int>(picture->reduced.rows), QImage::Format_Indexed8);
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
        const bool isFinite = std::isfinite(cells[cell]);
        if (!isFinite) {
            picture->alarms.push_back(cell);
        }
        picture->image.scanLine(static_cast<int>(cell / columns))[cell % columns] = static_cast<uchar>(
            isFinite ? std::lround(scale.positionOf(cells[cell]) * kLastPlaneColour) : kLastPlaneColour + 1);
    }
    return picture;
}

void PlaneView::request()
{
    if (!m_slice) {
        return;
    }
    // At most one cell for two pixels of the plot, so that scaling the image never drops one.
    const auto rows = static_cast<std::size_t>(std::max(8, (height() - 4 * em()) / 2));
    const auto columns = static_cast<std::size_t>(std::max(8, (width() - 11 * em()) / 2));
    m_job.start([slice = m_slice, window = m_window, rows,
                    columns] { return paintPicture(slice->reduce(window, rows, columns)); },
        [this](std::shared_ptr<const Picture> picture) {
            m_picture = std::move(picture);
            setMessage({});
        },
        [this](const Failure& failure) {
            setMessage(failure.message);
            retryAfterOutage(this, failure, [this] { request(); });
        });
}

void PlaneView::drawTileGaps(QPainter& painter) const
{
    const auto& choice = m_slice->choice;
    const auto& window = m_picture->reduced.window;
    painter.setPen(QPen(palette().color(QPalette::Base), 2));
    for (const bool isRow : {true, false}) {
        const auto& axes = isRow ? choice.rowAxes : choice.columnAxes;
        const auto [first, count] =
            isRow ? std::pair(window.row, window.rows) : std::pair(window.column, window.columns);
        const double step = (isRow ? m_plot.height() : m_plot.width()) / asReal(count);
        const auto tile = m_slice->choice.rowAxes.size() < 2 ? 0 : m_slice->layoutShape[axes.back()];
        for (auto edge = tile == 0 ? 0 : (first / tile + 1) * tile;
            step * asReal(tile) >= 8 && edge < first + count; edge += tile) {
            const double at = asReal(edge - first) * step;
            painter.drawLine(isRow
                    ? QLineF(m_plot.left(), m_plot.top() + at, m_plot.right(), m_plot.top() + at)
                    : QLineF(m_plot.left() + at, m_plot.top(), m_plot.left() + at, m_plot.bottom()));
        }
    }
}

void PlaneView::draw(QPainter& painter)
{
    if (!m_picture) {
        return;
    }
    const double line = em();
    const auto& reduced = m_picture->reduced;
    const auto& window = reduced.window;
    const auto lastRow = qs(withCommas(window.row + window.rows - 1));
    const double labelWidth = fontMetrics().horizontalAdvance(lastRow);
    const Scale scale({m_picture->low, m_picture->high}, false);
    const auto colourAt = [this](double position) {
        return m_picture->isSigned ? colours().signedAt(position) : colours().heatAt(position);
    };
    m_plot = drawRamp(
        painter, QRectF(rect()).adjusted(labelWidth + 12, 1.6 * line, -4, -1.6 * line), scale, colourAt);
    QList<QRgb> table(kLastPlaneColour + 2, kNonFiniteColour);
    for (int index = 0; index <= kLastPlaneColour; ++index) {
        table[index] = colourAt(index / double{kLastPlaneColour}).rgb();
    }
    auto image = m_picture->image;
    image.setColorTable(table);
    painter.drawImage(m_plot, image);
    drawTileGaps(painter);

    const QSizeF cell(m_plot.width() / asReal(reduced.columns), m_plot.height() / asReal(reduced.rows));
    painter.setPen(colours().faint);
    drawLabel(painter, {6, m_plot.top(), labelWidth, line}, Qt::AlignRight, qs(withCommas(window.row)));
    if (window.rows > 1) {
        drawLabel(painter, {6, m_plot.bottom() - line, labelWidth, line}, Qt::AlignRight, lastRow);
    }
    const bool isReduced = reduced.cells.size() < window.rows * window.columns;
    QStringList remarks;
    if (!m_picture->alarms.empty()) {
        remarks << "Magenta: NaN or infinity.";
    }
    if (m_picture->clipped) {
        remarks << "Clipped at the 99th percentile; reaches " + qs(shortNumber(*m_picture->clipped, 3)) + ".";
    }
    remarks << (isReduced ? "Largest of each cell. Scroll to zoom." : "Scroll to zoom.");
    painter.setFont(fontOf(Type::Caption));
    remarks.first().prepend(m_title.isEmpty() ? "" : m_title + " ");
    while (remarks.size() > 1 && painter.fontMetrics().horizontalAdvance(remarks.join(' ')) > width()) {
        remarks.removeLast();
    }
    drawLabel(painter, {0, 0.2 * line, asReal(width()), line}, Qt::AlignLeft, remarks.join(' '));
    painter.setFont(font());
    drawBottomLabels(painter, m_plot,
        {{m_plot.left() + cell.width() / 2, qs(withCommas(window.column))},
            {m_plot.right() - cell.width() / 2, qs(withCommas(window.column + window.columns - 1))}});

    constexpr std::size_t kMostRings = 100;
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(QColor(kNonFiniteColour), 2));
    for (std::size_t i = 0; m_picture->alarms.size() <= kMostRings
        && std::min(cell.width(), cell.height()) < 6 && i < m_picture->alarms.size();
        ++i) {
        const auto [row, column] =
            std::pair(m_picture->alarms[i] / reduced.columns, m_picture->alarms[i] % reduced.columns);
        painter.drawEllipse(m_plot.topLeft()
                + QPointF((asReal(column) + 0.5) * cell.width(), (asReal(row) + 0.5) * cell.height()),
            7, 7);
    }
}

QString PlaneView::describe(QPointF point) const
{
    if (!m_picture || !m_plot.contains(point)) {
        return {};
    }
    const auto& reduced = m_picture->reduced;
    const auto cellOf = [](double offset, double length, std::size_t cells) {
        return std::min(static_cast<std::size_t>(offset / length * asReal(cells)), cells - 1);
    };
    const auto cell = cellOf(point.y() - m_plot.top(), m_plot.height(), reduced.rows) * reduced.columns
        + cellOf(point.x() - m_plot.left(), m_plot.width(), reduced.columns);
    const auto& window = reduced.window;
    const auto index = m_slice->indexAt(window.row + reduced.sources[cell] / window.columns,
        window.column + reduced.sources[cell] % window.columns);
    return qs(shapeText(index) + " = "
        + Datum(Real{reduced.cells[cell], m_slice->subtracted ? DType::Float64 : valueTypeOf(m_slice->plane)})
            .text());
}

void PlaneView::moveTo(double row, double column, std::uint64_t rows, std::uint64_t columns)
{
    const auto place = [](double start, std::uint64_t room) {
        return static_cast<std::uint64_t>(std::clamp(std::round(start), 0.0, asReal(room)));
    };
    const PlaneWindow window{
        place(row, m_slice->rows() - rows), place(column, m_slice->columns() - columns), rows, columns};
    if (std::exchange(m_window, window) != window) {
        request();
    }
}

void PlaneView::zoom(double factor, QPointF anchor)
{
    if (!m_picture) {
        return;
    }
    // The long side of a narrow tensor zooms first, until the window is about square.
    const double side = std::max(4.0, std::ceil(asReal(std::max(m_window.rows, m_window.columns)) * factor));
    const auto rows = std::min(m_slice->rows(), static_cast<std::uint64_t>(side));
    const auto columns = std::min(m_slice->columns(), static_cast<std::uint64_t>(side));
    const double down = std::clamp((anchor.y() - m_plot.top()) / m_plot.height(), 0.0, 1.0);
    const double across = std::clamp((anchor.x() - m_plot.left()) / m_plot.width(), 0.0, 1.0);
    moveTo(asReal(m_window.row) + down * (asReal(m_window.rows) - asReal(rows)),
        asReal(m_window.column) + across * (asReal(m_window.columns) - asReal(columns)), rows, columns);
}

void PlaneView::wheelEvent(QWheelEvent* event)
{
    zoom(std::pow(0.7, event->angleDelta().y() / 120.0), event->position());
}

void PlaneView::mousePressEvent(QMouseEvent* event)
{
    m_dragStart = event->position();
    m_dragWindow = m_window;
}

void PlaneView::mouseMoveEvent(QMouseEvent* event)
{
    if (!m_picture || !event->buttons().testFlag(Qt::LeftButton)) {
        return;
    }
    const auto moved = event->position() - m_dragStart;
    moveTo(asReal(m_dragWindow.row) - moved.y() / m_plot.height() * asReal(m_window.rows),
        asReal(m_dragWindow.column) - moved.x() / m_plot.width() * asReal(m_window.columns), m_window.rows,
        m_window.columns);
}

void PlaneView::mouseDoubleClickEvent(QMouseEvent* /*event*/)
{
    if (m_slice) {
        moveTo(0, 0, m_slice->rows(), m_slice->columns());
    }
}

void PlaneView::keyPressEvent(QKeyEvent* event)
{
    const auto pan = [this](int down, int across) {
        if (m_slice) {
            moveTo(asReal(m_window.row) + down * std::ceil(asReal(m_window.rows) / 4),
                asReal(m_window.column) + across * std::ceil(asReal(m_window.columns) / 4), m_window.rows,
                m_window.columns);
        }
    };
    switch (event->key()) {
    case Qt::Key_Plus:
    case Qt::Key_Equal: zoom(0.5, m_plot.center()); break;
    case Qt::Key_Minus: zoom(2, m_plot.center()); break;
    case Qt::Key_0: mouseDoubleClickEvent(nullptr); break;
    case Qt::Key_Up: pan(-1, 0); break;
    case Qt::Key_Down: pan(1, 0); break;
    case Qt::Key_Left: pan(0, -1); break;
    case Qt::Key_Right: pan(0, 1); break;
    default: Chart::keyPressEvent(event);
    }
}

void PlaneView::resizeEvent(QResizeEvent* /*event*/)
{
    request();
}

} // namespace ckptview::ui
