#pragma once

#include "core/report/table.h"

#include <QColor>
#include <QFont>

#include <array>

// The window's colours, type and spacing. No other file names a colour or a font size.

namespace ckptview::ui {

/// A colour for words and icons, and the tint that goes behind them.
struct Tone {
    QColor ink;
    QColor tint;
};

struct Colours {
    QColor page;
    QColor sidebar;
    QColor divider;
    QColor grid;
    QColor border;
    QColor text;
    QColor muted;
    QColor faint;
    QColor accent;
    QColor selection;
    Tone good;
    Tone warning;
    Tone error;
    /// The fill of the warning sign, which is brighter than words could be.
    QColor warningSign;
    /// A, B, and the further runs.
    std::array<QColor, 7> series;
    std::array<QColor, 5> heat;

    const QColor& seriesAt(std::size_t index) const { return series.at(index % series.size()); }
    /// For a run's line and its key: past those colours, shades of them.
    QColor lineAt(std::size_t style) const;
    /// For a position from 0 to 1.
    QColor heatAt(double position) const;
    /// Mark::None stands for "checked, and nothing found".
    Tone toneOf(Mark mark) const;
    Tone toneOf(Hue hue) const;
    /// From one sign at 0, through the grid's colour, to the other at 1.
    QColor signedAt(double position) const;
    /// Whichever of the page's and the text's colour can be read on `fill`.
    QColor inkOn(const QColor& fill) const;
};

/// `from` at a share of 0, and `to` at 1.
QColor blend(const QColor& from, const QColor& to, double share);

/// Of the theme in force. Ask when painting, since it can change.
const Colours& colours();

enum class Type : std::uint8_t { Figure, Verdict, Heading, Body, Strong, Caption, StrongCaption };
QFont fontOf(Type type);

/// Lengths are given for a system font of 12 pixels; px() scales them to the user's.
int px(double length);
/// NaN and infinity in a picture of values, where it must differ from every colour of a scale.
constexpr QRgb kNonFiniteColour = 0xffff00ff;

constexpr int kPadding = 16;
constexpr int kGap = 8;
constexpr int kRowHeight = 24;
constexpr int kControlHeight = 26;
constexpr int kRadius = 5;
constexpr int kIconSize = 14;
constexpr int kTabHeight = 36;
constexpr int kStripHeight = 26;
constexpr int kSidebarWidth = 256;

enum class Theme : std::uint8_t { System, Light, Dark };
/// The first call sets the style and the type too, and must come before any widget is made.
void applyTheme(Theme theme);

} // namespace ckptview::ui
