#include "ui/theme/icons.h"

#include "ui/theme/theme.h"

#include <QIconEngine>
#include <QPainter>
#include <QPainterPath>

#include <algorithm>
#include <functional>

namespace ckptview::ui {
namespace {

class PaintedIcon final : public QIconEngine {
public:
    using Paint = std::function<void(QPainter&, const QRectF&, QIcon::State)>;

    explicit PaintedIcon(Paint paint)
        : m_paint(std::move(paint))
    {
    }
    QIconEngine* clone() const override { return new PaintedIcon(m_paint); }
    void paint(QPainter* painter, const QRect& box, QIcon::Mode /*mode*/, QIcon::State state) override
    {
        m_paint(*painter, box, state);
    }
    QPixmap pixmap(const QSize& size, QIcon::Mode /*mode*/, QIcon::State state) override
    {
        QPixmap made(size);
        made.fill(Qt::transparent);
        QPainter painter(&made);
        m_paint(painter, made.rect(), state);
        return made;
    }

private:
    Paint m_paint;
};

/// Icons are drawn on a grid of 16 by 16.
void enterIconGrid(QPainter& painter, const QRectF& box)
{
    const double scale = std::min(box.width(), box.height()) / 16;
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.translate(box.center());
    painter.scale(scale, scale);
    painter.translate(-8, -8);
}

QPainterPath strokesOf(std::initializer_list<QList<QPointF>> strokes)
{
    QPainterPath path;
    for (const auto& stroke : strokes) {
        path.addPolygon(stroke);
    }
    return path;
}

QPainterPath outlineOf(Glyph glyph)
{
    QPainterPath path;
    switch (glyph) {
    case Glyph::Add: return strokesOf({{{8, 3}, {8, 13}}, {{3, 8}, {13, 8}}});
    case Glyph::Checkpoint:
        return strokesOf({{{8, 1.5}, {14, 4.7}, {14, 11.3}, {8, 14.5}, {2, 11.3}, {2, 4.7}, {8, 1.5}},
            {{2, 4.7}, {8, 8}, {14, 4.7}}, {{8, 8}, {8, 14.5}}});
    case Glyph::ChevronDown: return strokesOf({{{4, 6}, {8, 10}, {12, 6}}});
    case Glyph::ChevronLeft: return strokesOf({{{10, 4}, {6, 8}, {10, 12}}});
    case Glyph::ChevronRight: return strokesOf({{{6, 4}, {10, 8}, {6, 12}}});
    case Glyph::ChevronUp: return strokesOf({{{4, 10}, {8, 6}, {12, 10}}});
    case Glyph::Close: return strokesOf({{{4.5, 4.5}, {11.5, 11.5}}, {{11.5, 4.5}, {4.5, 11.5}}});
    case Glyph::Columns:
        path = strokesOf({{{5.8, 2.5}, {5.8, 13.5}}, {{10.2, 2.5}, {10.2, 13.5}}});
        path.addRoundedRect(1.5, 2.5, 13, 11, 2, 2);
        break;
    case Glyph::Command: return strokesOf({{{3, 4}, {7, 8}, {3, 12}}, {{8.5, 12}, {13.5, 12}}});
    case Glyph::Compare:
        path.addRoundedRect(1.5, 2.5, 5, 11, 1, 1);
        path.addRoundedRect(9.5, 2.5, 5, 11, 1, 1);
        break;
    case Glyph::Export:
        return strokesOf({{{8, 10}, {8, 2}}, {{5, 5}, {8, 2}, {11, 5}},
            {{2.5, 10}, {2.5, 13.5}, {13.5, 13.5}, {13.5, 10}}});
    case Glyph::Folder:
        return strokesOf({{{1.5, 3}, {6, 3}, {7.5, 5}, {14.5, 5}, {14.5, 13}, {1.5, 13}, {1.5, 3}}});
    case Glyph::Globe:
        path = strokesOf({{{1.7, 8}, {14.3, 8}}});
        path.addEllipse(QPointF(8, 8), 6.3, 6.3);
        path.addEllipse(QPointF(8, 8), 2.7, 6.3);
        break;
    case Glyph::Host:
        path = strokesOf({{{4.5, 4.5}, {5, 4.5}}, {{4.5, 11.5}, {5, 11.5}}});
        path.addRoundedRect(1.5, 2, 13, 5, 1.5, 1.5);
        path.addRoundedRect(1.5, 9, 13, 5, 1.5, 1.5);
        break;

    case Glyph::Options:
        path = strokesOf({{{1.5, 4.5}, {8.5, 4.5}}, {{12.5, 4.5}, {14.5, 4.5}}, {{1.5, 11.5}, {3.5, 11.5}},
            {{7.5, 11.5}, {14.5, 11.5}}});
        path.addEllipse(QPointF(10.5, 4.5), 2, 2);
        path.addEllipse(QPointF(5.5, 11.5), 2, 2);
        break;
    case Glyph::Run:
        return strokesOf({{{2, 2}, {2, 14}, {14.5, 14}}, {{5, 4}, {7, 8.5}, {10, 10.3}, {14, 11}}});
    case Glyph::Search:
        path = strokesOf({{{10.5, 10.5}, {14, 14}}});
        path.addEllipse(QPointF(7, 7), 4.7, 4.7);
        break;
    case Glyph::Sidebar:
        path = strokesOf({{{6, 2.5}, {6, 13.5}}});
        path.addRoundedRect(1.5, 2.5, 13, 11, 2, 2);
        break;
    case Glyph::Swap:
        return strokesOf({{{2.5, 5}, {13.5, 5}}, {{10.5, 2}, {13.5, 5}, {10.5, 8}}, {{13.5, 11}, {2.5, 11}},
            {{5.5, 8}, {2.5, 11}, {5.5, 14}}});
    case Glyph::Tensor:
        path = strokesOf({{{8, 2}, {8, 14}}, {{2, 8}, {14, 8}}});
        path.addRoundedRect(2, 2, 12, 12, 2, 2);
        break;
    case Glyph::Tick: return strokesOf({{{3.5, 8.5}, {6.5, 11.5}, {12.5, 4.5}}});
    }
    return path;
}

QPen roundPen(const QColor& colour, double width)
{
    return {colour, width, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin};
}

} // namespace

void paintGlyph(QPainter& painter, const QRectF& box, Glyph glyph, const QColor& colour)
{
    enterIconGrid(painter, box);
    painter.strokePath(outlineOf(glyph), roundPen(colour, glyph == Glyph::Tick ? 2.1 : 1.45));
    painter.restore();
}

void paintMark(QPainter& painter, const QRectF& box, Mark mark, bool isSolid)
{
    if (mark == Mark::None && isSolid) {
        enterIconGrid(painter, box);
        painter.setPen(Qt::NoPen);
        painter.setBrush(colours().good.ink);
        painter.drawEllipse(QPointF(8, 8), 7.2, 7.2);
        paintGlyph(painter, {2.2, 2.2, 11.6, 11.6}, Glyph::Tick, colours().page);
        painter.restore();
        return;
    }
    if (mark == Mark::None) {
        paintGlyph(painter, box.adjusted(1, 1, -1, -1), Glyph::Tick, colours().good.ink);
        return;
    }
    enterIconGrid(painter, box);
    const auto fill = mark == Mark::Warning ? colours().warningSign : colours().toneOf(mark).ink;
    painter.setPen(roundPen(fill, 1.5));
    painter.setBrush(fill);
    if (mark == Mark::Warning) {
        painter.drawPolygon(QPolygonF({{8, 1.8}, {14.9, 13.9}, {1.1, 13.9}}));
    } else if (mark == Mark::Error) {
        painter.drawPolygon(QPolygonF({{5.3, 1.5}, {10.7, 1.5}, {14.5, 5.3}, {14.5, 10.7}, {10.7, 14.5},
            {5.3, 14.5}, {1.5, 10.7}, {1.5, 5.3}}));
    } else {
        painter.drawEllipse(QPointF(8, 8), 6.3, 6.3);
    }
    painter.strokePath(mark == Mark::Warning ? strokesOf({{{8, 6}, {8, 9.3}}, {{8, 12}, {8, 12.1}}})
            : mark == Mark::Error            ? strokesOf({{{8, 4.5}, {8, 8.5}}, {{8, 11.4}, {8, 11.5}}})
                                             : strokesOf({{{8, 4.6}, {8, 4.7}}, {{8, 7.6}, {8, 11.5}}}),
        roundPen(colours().inkOn(fill), 1.8));
    painter.restore();
}

void paintMarker(QPainter& painter, QPointF centre, double radius, std::size_t series, const QColor& colour)
{
    const auto polygon = [&](std::initializer_list<QPointF> corners) {
        QPolygonF placed;
        for (const auto corner : corners) {
            placed << centre + radius * corner;
        }
        painter.drawPolygon(placed);
    };
    painter.setPen(Qt::NoPen);
    painter.setBrush(colour);
    // The shapes shift by one with each round of the colours, which gives 49 different pairs.
    switch ((series + series / 7) % 7) {
    case 0: painter.drawEllipse(centre, radius, radius); break;
    case 1: polygon({{0, -1.3}, {1.3, 0}, {0, 1.3}, {-1.3, 0}}); break;
    case 2: polygon({{-0.9, -0.9}, {0.9, -0.9}, {0.9, 0.9}, {-0.9, 0.9}}); break;
    case 3: polygon({{0, -1.25}, {1.2, 0.9}, {-1.2, 0.9}}); break;
    case 4: polygon({{0, 1.25}, {1.2, -0.9}, {-1.2, -0.9}}); break;
    case 5:
        painter.setPen(QPen(colour, radius / 2));
        painter.drawLine(centre - QPointF(radius, radius), centre + QPointF(radius, radius));
        painter.drawLine(centre - QPointF(radius, -radius), centre + QPointF(radius, -radius));
        break;
    default:
        painter.setPen(QPen(colour, radius / 2));
        painter.setBrush(Qt::NoBrush);
        painter.drawEllipse(centre, radius * 0.9, radius * 0.9);
    }
}

void paintSwatch(QPainter& painter, const QRectF& box, std::size_t series)
{
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(colours().lineAt(series), 1.5));
    painter.drawLine(QLineF(box.left(), box.center().y(), box.right(), box.center().y()));
    paintMarker(painter, box.center(), px(3), series, colours().lineAt(series));
    painter.restore();
}

double badgeWidth(const QString& text)
{
    return std::max<double>(
        QFontMetricsF(fontOf(Type::StrongCaption)).horizontalAdvance(text) + px(text.size() > 1 ? 10 : 0),
        px(16));
}

QRectF paintBadge(
    QPainter& painter, double left, double y, const QString& text, const QColor& ink, const QColor& fill)
{
    const QRectF patch(left, y - px(8), badgeWidth(text), px(16));
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(fill);
    painter.drawRoundedRect(patch, px(4), px(4));
    painter.setFont(fontOf(Type::StrongCaption));
    painter.setPen(ink);
    painter.drawText(patch, Qt::AlignCenter | Qt::TextDontClip, text);
    painter.restore();
    return patch;
}

QIcon glyphIcon(Glyph glyph, bool isOnAccent)
{
    return QIcon(
        new PaintedIcon([glyph, isOnAccent](QPainter& painter, const QRectF& box, QIcon::State state) {
            paintGlyph(painter, box, glyph,
                isOnAccent               ? colours().page
                    : state == QIcon::On ? colours().accent
                                         : colours().muted);
        }));
}

QIcon markIcon(Mark mark)
{
    return mark == Mark::None ? QIcon() : statusIcon(mark);
}

QIcon statusIcon(std::optional<Mark> mark)
{
    if (!mark) {
        return {};
    }
    return QIcon(new PaintedIcon([shown = *mark](QPainter& painter, const QRectF& box, QIcon::State) {
        paintMark(painter, box, shown);
    }));
}

} // namespace ckptview::ui
