#pragma once

#include "core/report/table.h"

#include <QIcon>

class QPainter;

namespace ckptview::ui {

enum class Glyph : std::uint8_t {
    Add,
    Checkpoint,
    ChevronDown,
    ChevronLeft,
    ChevronRight,
    ChevronUp,
    Close,
    Columns,
    Command,
    Compare,
    Export,
    Folder,
    Globe,
    Host,
    Options,
    Run,
    Search,
    Sidebar,
    Swap,
    Tensor,
    Tick,
};

/// A line drawing in the middle of `box`.
void paintGlyph(QPainter& painter, const QRectF& box, Glyph glyph, const QColor& colour);
/// A shape as well as a colour for each mark. Mark::None is the tick of "checked, and nothing found".
/// With `isSolid` that stands on a disc, and weighs as much as the others.
void paintMark(QPainter& painter, const QRectF& box, Mark mark, bool isSolid = false);
/// Each of the runs has a shape besides its colour. This one may be called from any thread.
void paintMarker(QPainter& painter, QPointF centre, double radius, std::size_t series, const QColor& colour);
/// A run's marker on a piece of its line, for legends.
void paintSwatch(QPainter& painter, const QRectF& box, std::size_t series);
/// A word on a rounded patch, from `left` and centred on `y`. Returns the patch.
QRectF paintBadge(
    QPainter& painter, double left, double y, const QString& text, const QColor& ink, const QColor& fill);
double badgeWidth(const QString& text);

/// These follow the theme.
QIcon glyphIcon(Glyph glyph, bool isOnAccent = false);
QIcon markIcon(Mark mark);
/// Null for a mark that was not measured; otherwise as paintMark.
QIcon statusIcon(std::optional<Mark> mark);

} // namespace ckptview::ui
