#include "ui/charts/treemap_view.h"

#include "core/io/text.h"
#include "ui/jobs.h"
#include "ui/look.h"

#include <QKeyEvent>
#include <QPainter>

#include <algorithm>
#include <utility>

namespace ckptview::ui {

namespace {

constexpr int kTileHeading = 22;

QRectF rectOfTile(const PlacedTile& placed)
{
    const auto& [x, y, width, height] = placed.box;
    return {std::round(x), std::round(y), std::max(std::round(x + width) - std::round(x) - 2, 1.0),
        std::max(std::round(y + height) - std::round(y) - 2, 1.0)};
}

} // namespace

TreemapView::TreemapView()
{
    dropFrame();
    setAccessibleName("Parameters by module");
    setCursor(Qt::PointingHandCursor);
    setMinimumHeight(px(200));
}

void TreemapView::setMap(TreemapPtr map)
{
    m_tiles.clear();
    m_cursor.reset();
    releaseInBackground(std::exchange(m_map, std::move(map)));
    update();
}

std::function<void(const Sink&)> TreemapView::csvWriter() const
{
    return [map = m_map](const Sink& sink) { writeCsv(map ? treemapTable(*map) : Table(), sink); };
}

void TreemapView::drawWords(QPainter& painter, const PlacedTile& placed, const QColor& fill) const
{
    const auto& tile = *placed.tile;
    const bool isGroup = placed.tile == placed.group;
    const int margin = px(placed.box.width < px(64) ? 3 : 7);
    auto box = rectOfTile(placed).adjusted(margin, 0, -margin, 0);
    if (box.width() < px(22) || box.height() < px(16)) {
        return;
    }
    const auto write = [&](Type type, const QColor& ink, Qt::Alignment where, const QString& text,
                           double taken) {
        painter.setFont(fontOf(type));
        const double needed = painter.fontMetrics().horizontalAdvance(text);
        if (needed + taken <= box.width()) {
            painter.setPen(ink);
            painter.drawText(box, static_cast<int>(where), text);
        }
        return needed + taken + px(kGap);
    };
    const auto ink = isGroup ? colours().inkOn(fill) : colours().text;
    const auto soft = isGroup ? ink : colours().muted;
    const auto name =
        fittedName(QFontMetrics(fontOf(Type::StrongCaption)), oneLine(tile.tally.name), box.width() - 1);
    const auto count = qs(humanCount(tile.tally.elements));
    if (box.height() < px(46)) {
        write(Type::Caption, soft, Qt::AlignRight | Qt::AlignVCenter, count,
            write(Type::StrongCaption, ink, Qt::AlignVCenter, name, 0));
        return;
    }
    box.adjust(0, px(6), 0, -px(6));
    write(Type::StrongCaption, ink, Qt::AlignTop, name, 0);
    const auto share = cellText(
        static_cast<double>(tile.tally.elements) / static_cast<double>(m_map->parameters), Unit::Share);
    write(Type::Caption, soft, Qt::AlignRight | Qt::AlignBottom, qs(share),
        write(box.width() > px(70) ? Type::Verdict : Type::Caption, ink, Qt::AlignBottom, count, 0));
    if (box.height() >= px(54)) {
        box.setTop(box.top() + px(17));
        write(Type::Caption, soft, Qt::AlignTop, qs(tile.detail), 0);
    }
}

void TreemapView::draw(QPainter& painter)
{
    if (!m_map) {
        return;
    }
    painter.setRenderHint(QPainter::Antialiasing);
    m_tiles = layOutTreemap(*m_map, {0, 0, width() + 2.0, height() + 2.0}, px(kTileHeading));
    for (const auto& placed : m_tiles) {
        const auto& hue = colours().seriesAt(placed.group->colour);
        const auto fill = placed.tile == placed.group ? hue : blend(colours().page, hue, 0.19);
        painter.setPen(Qt::NoPen);
        painter.setBrush(fill);
        painter.drawRoundedRect(rectOfTile(placed), 2, 2);
        drawWords(painter, placed, fill);
    }
    if (hasFocus() && m_cursor && *m_cursor < m_tiles.size()) {
        painter.setBrush(Qt::NoBrush);
        painter.setPen(QPen(colours().text, 2));
        painter.drawRoundedRect(rectOfTile(m_tiles[*m_cursor]).adjusted(1, 1, -1, -1), 2, 2);
    }
}

std::optional<std::size_t> TreemapView::tileAt(QPointF point) const
{
    const auto found = std::ranges::find_if(m_tiles,
        [&](const PlacedTile& placed) { return rectOfTile(placed).adjusted(0, 0, 2, 2).contains(point); });
    return found == m_tiles.end() ? std::nullopt
                                  : std::optional(static_cast<std::size_t>(found - m_tiles.begin()));
}

QString TreemapView::describe(QPointF point) const
{
    const auto tile = tileAt(point);
    return tile ? qs(m_map->textOf(*m_tiles[*tile].tile)) : QString();
}

void TreemapView::choose(std::size_t tile)
{
    const auto& placed = m_tiles[tile];
    Q_EMIT tensorsChosen(oneLine(placed.group->tally.name
                             + (placed.tile == placed.group ? "" : ": " + placed.tile->tally.name)),
        placed.tile->tensors);
}

void TreemapView::mousePressEvent(QMouseEvent* event)
{
    if (const auto tile = tileAt(event->position()); tile && event->button() == Qt::LeftButton) {
        choose(*tile);
    }
}

void TreemapView::keyPressEvent(QKeyEvent* event)
{
    const int key = event->key();
    if (!m_tiles.empty() && key >= Qt::Key_Left && key <= Qt::Key_Down) {
        m_cursor = m_cursor ? (*m_cursor + (key <= Qt::Key_Up ? m_tiles.size() - 1 : 1)) % m_tiles.size() : 0;
        announce(rectOfTile(m_tiles[*m_cursor]).center());
    } else if (m_cursor && *m_cursor < m_tiles.size() && (key == Qt::Key_Return || key == Qt::Key_Enter)) {
        choose(*m_cursor);
    } else {
        Chart::keyPressEvent(event);
    }
}

} // namespace ckptview::ui
