#include "ui/charts/layer_map_view.h"

#include "core/io/text.h"
#include "ui/jobs.h"
#include "ui/look.h"

#include <QKeyEvent>
#include <QPainter>

#include <algorithm>
#include <cmath>
#include <string_view>
#include <utility>

namespace ckptview::ui {

namespace {

constexpr int kMapHeadingHeight = 20;
constexpr int kMapScaleWidth = 152;

/// "self_attn" for "self_attn.q_proj"; nothing for a layer that stands directly in its block.
std::string_view holderOfKind(std::string_view kind)
{
    const auto layer = kind.ends_with(".bias") ? beforeLast(kind, '.') : kind;
    return contains(layer, ".") ? layer.substr(0, layer.find('.')) : "";
}

} // namespace

LayerMapView::LayerMapView(int room)
    : m_room(room)
{
    dropFrame();
    setAccessibleName("Layer map");
    setObjectName("layerMap");
    setFixedHeight(px(kMapHeadingHeight));
}

void LayerMapView::setMap(LayerMapPtr map)
{
    const bool isNewGrid = !m_map || !map || m_map->grid != map->grid;
    releaseInBackground(std::exchange(m_map, std::move(map)));
    if (isNewGrid) {
        m_current = m_hovered = std::nullopt;
        layOut();
    }
    update();
}

void LayerMapView::layOut()
{
    m_tops.clear();
    m_labelWidth = 0;
    if (!m_map) {
        return;
    }
    const auto& panels = m_map->grid->panels;
    int rows = 0;
    for (const auto& panel : panels) {
        rows += static_cast<int>(panel.rows.size());
    }
    m_rowHeight = px(std::clamp(
        (m_room - kMapHeadingHeight * static_cast<int>(panels.size())) / std::max(rows, 1), 16, 25));
    int y = 0;
    for (const auto& panel : panels) {
        y += px(kMapHeadingHeight);
        auto& tops = m_tops.emplace_back();
        m_labelWidth = std::max(
            m_labelWidth, panels.size() > 2 ? fontMetrics().horizontalAdvance(oneLine(panel.title)) : px(90));
        for (std::size_t row = 0; row < panel.rows.size(); ++row) {
            y += row > 0 && holderOfKind(panel.rows[row]) != holderOfKind(panel.rows[row - 1]) ? px(4) : 0;
            tops.push_back(std::exchange(y, y + m_rowHeight));
            m_labelWidth = std::max(m_labelWidth, fontMetrics().horizontalAdvance(oneLine(panel.rows[row])));
        }
        y += px(3);
    }
    setFixedHeight(y);
}

double LayerMapView::labelRoom() const
{
    return std::min<double>(m_labelWidth + px(14), width() * 0.3);
}

double LayerMapView::cellWidth(std::size_t panel) const
{
    const double room =
        width() - labelRoom() - (m_map->scaling == LayerMap::Scaling::EachRow ? px(kMapScaleWidth) : 0);
    const auto columns = static_cast<double>(m_map->grid->panels[panel].columns.size());
    // A few modules beside a stack would outshout it.
    return std::max(
        panel > 0 && panel + 1 == m_tops.size() ? std::min<double>(room / columns, px(170)) : room / columns,
        0.5);
}

QRectF LayerMapView::boxOf(const Place& place) const
{
    const double cell = cellWidth(place.panel);
    const auto edge = [&](std::size_t column) {
        return std::round(labelRoom() + cell * static_cast<double>(column));
    };
    return {edge(place.column), static_cast<double>(m_tops[place.panel][place.row]),
        std::max(edge(place.column + 1) - edge(place.column)
                - (cell >= 12       ? 2
                        : cell >= 5 ? 1
                                    : 0),
            1.0),
        m_rowHeight - 2.0};
}

std::optional<LayerMapView::Place> LayerMapView::placeAt(QPointF point) const
{
    for (std::size_t panel = 0; panel < m_tops.size() && point.x() >= labelRoom(); ++panel) {
        const auto column = static_cast<std::size_t>((point.x() - labelRoom()) / cellWidth(panel));
        for (std::size_t row = 0; row < m_tops[panel].size(); ++row) {
            const auto& cells = m_map->rows[panel][row].cells;
            if (point.y() >= m_tops[panel][row] && point.y() < m_tops[panel][row] + m_rowHeight
                && column < cells.size() && cells[column].state != LayerReading::State::Empty) {
                return Place{panel, row, column};
            }
        }
    }
    return std::nullopt;
}

std::optional<LayerMapView::Place> LayerMapView::placeOf(std::uint32_t id) const
{
    for (std::size_t index = 0; index < m_tops.size(); ++index) {
        const auto& panel = m_map->grid->panels[index];
        for (std::size_t cell = 0; cell < panel.cells.size(); ++cell) {
            if (std::ranges::any_of(panel.cells[cell],
                    [&](std::uint32_t item) { return m_map->grid->items[item].id == id; })) {
                return Place{index, cell / panel.columns.size(), cell % panel.columns.size()};
            }
        }
    }
    return std::nullopt;
}

void LayerMapView::setCurrent(std::uint32_t id)
{
    m_current = placeOf(id);
    update();
}

QPoint LayerMapView::centreOf(std::uint32_t id) const
{
    const auto place = placeOf(id);
    return place ? boxOf(*place).center().toPoint() : QPoint();
}

std::function<void(const Sink&)> LayerMapView::csvWriter() const
{
    return [map = m_map](const Sink& sink) { writeCsv(map ? layerMapTable(map) : Table(), sink); };
}

void LayerMapView::drawScale(QPainter& painter, const QRectF& box, LayerMap::Range range) const
{
    if (range.isEmpty()) {
        return;
    }
    const double numberWidth = px(44);
    const QRectF ramp(box.left() + numberWidth + px(5), box.center().y() - px(4),
        box.width() - 2 * numberWidth - px(10), px(8));
    QLinearGradient gradient(ramp.topLeft(), ramp.topRight());
    for (int stop = 0; stop <= 4; ++stop) {
        gradient.setColorAt(stop / 4.0,
            colours().heatAt(range.positionOf(std::lerp(range.low, range.high, stop / 4.0), m_map->scaling)));
    }
    painter.setPen(Qt::NoPen);
    painter.setBrush(gradient);
    painter.drawRoundedRect(ramp, 2, 2);
    painter.setFont(fontOf(Type::Caption));
    painter.setPen(colours().faint);
    const auto flags = Qt::AlignVCenter | Qt::TextDontClip;
    painter.drawText(QRectF(box.left(), box.top(), numberWidth, box.height()), flags | Qt::AlignRight,
        qs(shortNumber(range.low, range.low < 0.01 ? 2 : 3)));
    painter.setPen(colours().text);
    painter.drawText(box, flags | Qt::AlignRight, qs(shortNumber(range.high, range.high < 0.01 ? 2 : 3)));
}

void LayerMapView::drawHeading(QPainter& painter, std::size_t panel) const
{
    const auto& panels = m_map->grid->panels;
    const auto& columns = panels[panel].columns;
    const QRectF line(0, m_tops[panel].front() - px(kMapHeadingHeight), width(), px(kMapHeadingHeight));
    const bool isOnlyStack = panel == 0 && panels.front().title.ends_with('*')
        && (panels.size() == 1 || !panels[1].title.ends_with('*'));
    painter.setFont(fontOf(Type::Caption));
    painter.setPen(colours().faint);
    drawLabel(painter, {line.topLeft(), QSizeF(labelRoom() - px(kGap), line.height())}, Qt::AlignLeft,
        isOnlyStack ? "Layer" : oneLine(panels[panel].title));
    if (panel == 0 && m_map->scaling == LayerMap::Scaling::EachRow) {
        drawLabel(painter, line, Qt::AlignRight, "Row scale");
    }
    int widest = 0;
    for (const auto& column : columns) {
        widest = std::max(widest, painter.fontMetrics().horizontalAdvance(oneLine(column)));
    }
    const double cell = cellWidth(panel);
    const auto stride =
        static_cast<std::size_t>(std::ceil((std::min(widest, px(cell >= px(48) ? 44 : 72)) + px(4)) / cell));
    const auto pointed = m_hovered ? m_hovered : m_current;
    for (std::size_t column = 0; column < columns.size(); column += stride) {
        const bool isPointed = pointed && pointed->panel == panel && pointed->column == column;
        const double room = cell * static_cast<double>(std::min(stride, columns.size() - column + 1)) - px(4);
        const auto text = widest > px(30) ? fittedName(painter.fontMetrics(), oneLine(columns[column]), room)
                                          : oneLine(columns[column]);
        const auto box = boxOf({panel, 0, column});
        painter.setPen(isPointed ? colours().text : colours().faint);
        painter.drawText(QRectF(box.left(), line.top(), box.width(), line.height()),
            Qt::AlignVCenter | Qt::TextDontClip
                | (stride > 1 && widest > px(30) ? Qt::AlignLeft : Qt::AlignHCenter),
            text);
    }
}

void LayerMapView::drawRowLabel(QPainter& painter, const Place& place) const
{
    const auto& kind = m_map->grid->panels[place.panel].rows[place.row];
    painter.setFont(fontOf(m_rowHeight < px(18) ? Type::Caption : Type::Body));
    QRectF box(0, m_tops[place.panel][place.row], labelRoom() - px(6), m_rowHeight - 2);
    const auto text = fittedName(painter.fontMetrics(), oneLine(kind), box.width());
    const auto dimmed = text.left(text.lastIndexOf('.', text.endsWith(".bias") ? -6 : -1) + 1);
    painter.setPen(colours().faint);
    painter.drawText(box, Qt::AlignVCenter, dimmed);
    box.setLeft(painter.fontMetrics().horizontalAdvance(dimmed));
    painter.setPen(colours().text);
    painter.drawText(box, Qt::AlignVCenter | Qt::TextDontClip, text.mid(dimmed.size()));
}

void LayerMapView::drawCells(QPainter& painter, Place place) const
{
    using State = LayerReading::State;
    const auto& row = m_map->rows[place.panel][place.row];
    const auto& theme = colours();
    const bool isWide = cellWidth(place.panel) >= px(56);
    auto type = fontOf(isWide ? Type::Caption : Type::StrongCaption);
    type.setPixelSize(px(isWide ? 11 : 10));
    painter.setFont(type);
    bool hasLabel = m_map->scaling == LayerMap::Scaling::Shared || row.range.low == row.range.high;
    for (const auto& cell : row.cells) {
        const auto box = boxOf(place);
        ++place.column;
        if (cell.state == State::Empty) {
            continue;
        }
        const auto fill = cell.state == State::Value ? theme.heatAt(cell.position)
            : cell.state == State::NonFinite         ? theme.error.ink
            : cell.state == State::Unmatched         ? theme.warning.tint
                                                     : theme.grid;
        if (box.width() < 8) {
            painter.fillRect(box, fill);
            continue;
        }
        painter.setPen(Qt::NoPen);
        painter.setBrush(fill);
        painter.drawRoundedRect(box, 2, 2);
        auto text = qs(symbolOf(cell.state));
        if (cell.state == State::Value
            && (isWide || (cell.value == row.range.high && !std::exchange(hasLabel, true)))) {
            text = qs(shortNumber(cell.value, isWide ? 3 : 2));
        }
        if (!text.isEmpty() && painter.fontMetrics().horizontalAdvance(text) <= box.width()) {
            painter.setPen(cell.state == State::Same ? theme.faint
                    : cell.state == State::Unmatched ? theme.warning.ink
                                                     : theme.inkOn(fill));
            painter.drawText(box, Qt::AlignCenter, text);
        }
    }
    if (m_map->scaling == LayerMap::Scaling::EachRow) {
        drawScale(painter,
            QRectF(width() - px(kMapScaleWidth - kGap), m_tops[place.panel][place.row],
                px(kMapScaleWidth - kGap - 1), m_rowHeight - 2),
            row.range);
    }
}

void LayerMapView::draw(QPainter& painter)
{
    painter.setRenderHint(QPainter::Antialiasing);
    const auto sight = painter.device() == this ? visibleRegion().boundingRect() : rect();
    for (std::size_t panel = 0; panel < m_tops.size(); ++panel) {
        drawHeading(painter, panel);
        for (std::size_t row = 0; row < m_tops[panel].size(); ++row) {
            if (sight.isEmpty()
                || (m_tops[panel][row] + m_rowHeight >= sight.top()
                    && m_tops[panel][row] <= sight.bottom())) {
                drawRowLabel(painter, {panel, row});
                drawCells(painter, {panel, row});
            }
        }
    }
    painter.setBrush(Qt::NoBrush);
    for (const auto& place : {m_hovered, m_current}) {
        if (place) {
            painter.setPen(QPen(colours().text, place == m_current ? 2 : 1.25));
            painter.drawRoundedRect(boxOf(*place).adjusted(-1, -1, 1, 1), 3, 3);
        }
    }
}

QString LayerMapView::describe(QPointF point) const
{
    const auto place = placeAt(point);
    return place ? qs(m_map->textOf(place->panel, place->row, place->column)) : QString();
}

void LayerMapView::choose(const Place& place)
{
    m_current = place;
    update();
    if (const auto& cell = m_map->rows[place.panel][place.row].cells[place.column];
        cell.state != LayerReading::State::Empty) {
        Q_EMIT itemChosen(m_map->grid->items[cell.item].id);
    }
}

void LayerMapView::mousePressEvent(QMouseEvent* event)
{
    if (const auto place = placeAt(event->position()); place && event->button() == Qt::LeftButton) {
        choose(*place);
    }
}

void LayerMapView::mouseMoveEvent(QMouseEvent* event)
{
    if (const auto place = placeAt(event->position()); std::exchange(m_hovered, place) != place) {
        setCursor(place ? Qt::PointingHandCursor : Qt::ArrowCursor);
        update();
    }
}

void LayerMapView::leaveEvent(QEvent* /*event*/)
{
    m_hovered.reset();
    update();
}

void LayerMapView::keyPressEvent(QKeyEvent* event)
{
    const int key = event->key();
    if (m_current && (key == Qt::Key_Return || key == Qt::Key_Enter || key == Qt::Key_Space)) {
        choose(*m_current);
        return;
    }
    if (m_tops.empty() || key < Qt::Key_Left || key > Qt::Key_Down) {
        Chart::keyPressEvent(event);
        return;
    }
    auto [panel, row, column] = m_current.value_or(Place());
    if (key == Qt::Key_Up && (row > 0 || panel > 0)) {
        row = row > 0 ? row - 1 : m_tops[--panel].size() - 1;
    } else if (key == Qt::Key_Down && m_current && row + 1 < m_tops[panel].size()) {
        ++row;
    } else if (key == Qt::Key_Down && m_current && panel + 1 < m_tops.size()) {
        std::tie(panel, row) = std::pair(panel + 1, 0);
    }
    column = key == Qt::Key_Right && m_current ? column + 1
        : key == Qt::Key_Left && column > 0    ? column - 1
                                               : column;
    m_current = Place{panel, row, std::min(column, m_map->rows[panel][row].cells.size() - 1)};
    announce(boxOf(*m_current).center());
}

} // namespace ckptview::ui
