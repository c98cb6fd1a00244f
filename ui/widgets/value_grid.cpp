#include "ui/widgets/value_grid.h"

#include "core/io/text.h"
#include "core/numerics/tensor_reader.h"
#include "ui/documents/outage.h"
#include "ui/look.h"

#include <QApplication>
#include <QClipboard>
#include <QKeyEvent>
#include <QMenu>
#include <QPainter>
#include <QScrollBar>

namespace ckptview::ui {
namespace {

/// A scroll bar counts in int, so beyond this many rows one of its steps is several.
constexpr std::uint64_t kLongestScroll = 2'000'000'000;

/// Sets the bar's range, and returns the first row or column that its position stands for.
std::uint64_t followBar(QScrollBar* bar, std::uint64_t size, std::uint64_t fitting)
{
    const auto last = size - std::min(size, fitting);
    bar->setRange(0, static_cast<int>(std::min(last, kLongestScroll)));
    bar->setPageStep(static_cast<int>(fitting));
    return last <= kLongestScroll ? static_cast<std::uint64_t>(bar->value())
                                  : static_cast<std::uint64_t>(static_cast<long double>(bar->value())
                                        / kLongestScroll * static_cast<long double>(last));
}

} // namespace

ValueGrid::ValueGrid()
{
    setAccessibleName("Values");
    setFocusPolicy(Qt::StrongFocus);
}

void ValueGrid::setSlice(SlicePtr slice)
{
    const bool keepsPlace = m_slice && slice && m_slice->plane.shape == slice->plane.shape;
    m_job.cancel();
    m_slice = std::move(slice);
    setMessage(m_slice ? "Reading…" : "");
    if (!keepsPlace) {
        verticalScrollBar()->setRange(0, 0);
        horizontalScrollBar()->setRange(0, 0);
    }
    request();
}

void ValueGrid::setMessage(const QString& message)
{
    m_message = message;
    m_texts.clear();
    viewport()->update();
}

std::function<void(const Sink&)> ValueGrid::csvWriter() const
{
    return [slice = m_slice](const Sink& sink) {
        if (slice) {
            writeSliceCsv(*slice, sink);
        }
    };
}

QSize ValueGrid::cellSize() const
{
    const auto dtype = m_slice->subtracted ? DType::Float64 : valueTypeOf(m_slice->plane);
    const auto bytes = elementBytes(componentOf(dtype));
    const int digits = (bytes == 8 ? 23 : bytes == 4 ? 14 : 10) * (isComplex(dtype) ? 2 : 1);
    return {digits * fontMetrics().horizontalAdvance('0') + 4, fontMetrics().height() + 6};
}

int ValueGrid::rowHeaderWidth() const
{
    return fontMetrics().horizontalAdvance(qs(withCommas(m_slice->rows()))) + 16;
}

void ValueGrid::request()
{
    if (!m_slice) {
        return;
    }
    const auto cell = cellSize();
    const auto rows = static_cast<std::uint64_t>(std::max(1, viewport()->height() / cell.height() - 1));
    const auto columns =
        static_cast<std::uint64_t>(std::max(1, (viewport()->width() - rowHeaderWidth()) / cell.width()));
    PlaneWindow window{followBar(verticalScrollBar(), m_slice->rows(), rows),
        followBar(horizontalScrollBar(), m_slice->columns(), columns)};
    window.rows = std::min(rows, m_slice->rows() - window.row);
    window.columns = std::min(columns, m_slice->columns() - window.column);
    m_job.start(
        [slice = m_slice, window] {
            QStringList texts;
            for (const auto& value : slice->read(window)) {
                texts << qs(value.text());
            }
            return texts;
        },
        [this, window](QStringList texts) {
            m_shown = window;
            m_texts = std::move(texts);
            viewport()->update();
        },
        [this](const Failure& failure) {
            setMessage(failure.message);
            retryAfterOutage(this, failure, [this] { request(); });
        });
}

void ValueGrid::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(viewport());
    painter.setPen(colours().faint);
    if (m_texts.isEmpty()) {
        painter.drawText(
            viewport()->rect().adjusted(8, 0, -8, 0), Qt::AlignCenter | Qt::TextWordWrap, m_message);
        return;
    }
    const auto cell = cellSize();
    const int left = rowHeaderWidth();
    const auto columns = static_cast<int>(m_shown.columns);
    const auto put = [&](int row, int column, const QString& text) {
        const QRect box(column < 0 ? 0 : left + column * cell.width(), (row + 1) * cell.height(),
            column < 0 ? left : cell.width(), cell.height());
        painter.setPen(row < 0 || column < 0 ? colours().faint
                : text.contains('n')         ? colours().error.ink
                                             : palette().color(QPalette::Text));
        painter.drawText(
            box.adjusted(0, 0, -6, 0), Qt::AlignRight | Qt::AlignVCenter | Qt::TextDontClip, text);
    };
    for (int column = 0; column < columns && !m_slice->choice.columnAxes.empty(); ++column) {
        put(-1, column, qs(withCommas(m_shown.column + static_cast<std::uint64_t>(column))));
    }
    for (int row = 0; row < static_cast<int>(m_shown.rows); ++row) {
        if (row % 2 == 0) {
            painter.fillRect(
                0, (row + 1) * cell.height(), viewport()->width(), cell.height(), palette().alternateBase());
        }
        put(row, -1, qs(withCommas(m_shown.row + static_cast<std::uint64_t>(row))));
        for (int column = 0; column < columns; ++column) {
            put(row, column, m_texts[row * columns + column]);
        }
    }
}

void ValueGrid::resizeEvent(QResizeEvent* /*event*/)
{
    request();
}

void ValueGrid::scrollContentsBy(int /*dx*/, int /*dy*/)
{
    request();
}

void ValueGrid::keyPressEvent(QKeyEvent* event)
{
    if (event->key() == Qt::Key_Home || event->key() == Qt::Key_End) {
        verticalScrollBar()->triggerAction(event->key() == Qt::Key_Home ? QAbstractSlider::SliderToMinimum
                                                                        : QAbstractSlider::SliderToMaximum);
    } else if (event->matches(QKeySequence::Copy)) {
        QString text;
        for (qsizetype i = 0; i < m_texts.size(); ++i) {
            text += m_texts[i] + (static_cast<std::uint64_t>(i + 1) % m_shown.columns == 0 ? '\n' : '\t');
        }
        QApplication::clipboard()->setText(text);
    } else {
        QAbstractScrollArea::keyPressEvent(event);
    }
}

void ValueGrid::contextMenuEvent(QContextMenuEvent* event)
{
    QMenu menu(this);
    menu.addAction("&Export this slice as CSV…", this, [this] { exportCsv(this, *this); })
        ->setEnabled(m_slice != nullptr);
    menu.exec(event->globalPos());
}

} // namespace ckptview::ui
