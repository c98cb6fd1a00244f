#include "ui/theme/theme.h"

#include "ui/theme/flat_style.h"

#include <QApplication>
#include <QFontInfo>
#include <QToolTip>

#include <algorithm>
#include <cmath>

namespace ckptview::ui {
namespace {

Colours lightColours()
{
    return {.page = 0xFFFFFF,
        .sidebar = 0xF6F7F9,
        .divider = 0xE3E6EB,
        .grid = 0xEEF0F3,
        .border = 0xC9CED6,
        .text = 0x1A1F29,
        .muted = 0x4B5565,
        .faint = 0x687283,
        .accent = 0x3558D6,
        .selection = 0xE8EDFC,
        .good = {0x17794A, 0xEAF6EF},
        .warning = {0x9A5B00, 0xFDF4E0},
        .error = {0xC62F3A, 0xFCECED},
        .warningSign = 0xEDA71C,
        .series = {0x3558D6, 0xD9620F, 0x0B8F6C, 0xA8449A, 0x3FA5DB, 0x94901F, 0x6B7482},
        .heat = {0xF0F5FB, 0xBBD9EE, 0x6BA9DE, 0x3563C4, 0x1B2670}};
}

Colours darkColours()
{
    return {.page = 0x15171C,
        .sidebar = 0x101216,
        .divider = 0x292D36,
        .grid = 0x20232B,
        .border = 0x3C424E,
        .text = 0xE8EAEF,
        .muted = 0xB0B7C4,
        .faint = 0x8B93A2,
        .accent = 0x7F9CFF,
        .selection = 0x232C49,
        .good = {0x58C98F, 0x15271F},
        .warning = {0xEDB54F, 0x2D2515},
        .error = {0xFF7F86, 0x321B1F},
        .warningSign = 0xEDB54F,
        .series = {0x7F9CFF, 0xF59A52, 0x35C29B, 0xD981CC, 0x74C8F2, 0xC4C04E, 0x9AA3B2},
        .heat = {0x1F2748, 0x283C80, 0x3164B6, 0x4BA3D0, 0xC4EEDD}};
}

constexpr int kBodyPixels = 12;

/// What the desktop asked for, noted before our own palette and font replace it.
struct Desktop {
    bool isDark = QApplication::palette().color(QPalette::Window).lightness() < 128;
    QString family = QApplication::font().family();
    double scale = std::clamp(QFontInfo(QApplication::font()).pixelSize() / double{kBodyPixels}, 1.0, 4.0);
};

const Desktop& desktop()
{
    static const Desktop noted;
    return noted;
}

Colours& coloursInForce()
{
    static Colours current = lightColours();
    return current;
}

QPalette paletteOf(const Colours& of)
{
    QPalette palette(of.page, of.page);
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText}) {
        palette.setColor(role, of.text);
        palette.setColor(QPalette::Disabled, role, of.faint);
    }
    for (const auto& [role, colour] : {std::pair(QPalette::Base, of.page),
             {QPalette::AlternateBase, of.sidebar}, {QPalette::PlaceholderText, of.faint},
             {QPalette::Highlight, of.accent}, {QPalette::HighlightedText, of.page},
             {QPalette::Link, of.accent}, {QPalette::Light, of.page}, {QPalette::Midlight, of.grid},
             {QPalette::Mid, of.divider}, {QPalette::Dark, of.border}, {QPalette::Shadow, of.border},
             {QPalette::ToolTipBase, of.text}, {QPalette::ToolTipText, of.page}}) {
        palette.setColor(role, colour);
    }
    return palette;
}

} // namespace

QColor Colours::lineAt(std::size_t style) const
{
    const auto round = style / series.size() % 3;
    return round == 0 ? seriesAt(style) : seriesAt(style).lighter(round == 1 ? 135 : 70);
}

QColor Colours::heatAt(double position) const
{
    const double at = std::clamp(std::isnan(position) ? 0 : position, 0.0, 1.0) * 4;
    const auto stop = std::min<std::size_t>(static_cast<std::size_t>(at), 3);
    return blend(heat.at(stop), heat.at(stop + 1), at - static_cast<double>(stop));
}

QColor Colours::signedAt(double position) const
{
    const double size = std::clamp(std::abs(2 * position - 1), 0.0, 1.0);
    const auto& hue = seriesAt(position < 0.5 ? 0 : 1);
    return size < 0.7 ? blend(grid, hue, size / 0.7) : blend(hue, text, size - 0.7);
}

QColor blend(const QColor& from, const QColor& to, double share)
{
    const auto mix = [share](int low, int high) {
        return static_cast<int>(std::lround(low + share * (high - low)));
    };
    return {mix(from.red(), to.red()), mix(from.green(), to.green()), mix(from.blue(), to.blue())};
}

Tone Colours::toneOf(Hue hue) const
{
    return std::array{Tone{text, sidebar}, Tone{faint, sidebar}, good, Tone{accent, selection},
        Tone{seriesAt(1), blend(page, seriesAt(1), 0.14)}, warning, error}
        .at(static_cast<std::size_t>(hue));
}

Tone Colours::toneOf(Mark mark) const
{
    return std::array{good, Tone{accent, selection}, warning, error}.at(static_cast<std::size_t>(mark));
}

QColor Colours::inkOn(const QColor& fill) const
{
    const auto distanceTo = [&](const QColor& ink) { return std::abs(qGray(ink.rgb()) - qGray(fill.rgb())); };
    return distanceTo(page) > distanceTo(text) ? page : text;
}

const Colours& colours()
{
    return coloursInForce();
}

QFont fontOf(Type type)
{
    constexpr std::array kPixels{22, 15, 13, kBodyPixels, kBodyPixels, 11, 11};
    QFont font(QStringList{"Inter", desktop().family});
    font.setPixelSize(px(kPixels.at(static_cast<std::size_t>(type))));
    font.setWeight(type == Type::Body || type == Type::Caption ? QFont::Normal : QFont::DemiBold);
    // Fitting Inter's glyphs to whole pixels across makes the gaps between them uneven.
    font.setHintingPreference(QFont::PreferVerticalHinting);
    return font;
}

int px(double length)
{
    return static_cast<int>(std::lround(length * desktop().scale));
}

void applyTheme(Theme theme)
{
    const bool isDark = desktop().isDark ? theme != Theme::Light : theme == Theme::Dark;
    coloursInForce() = isDark ? darkColours() : lightColours();
    if (dynamic_cast<FlatStyle*>(QApplication::style()) == nullptr) {
        QApplication::setStyle(new FlatStyle);
        QApplication::setFont(fontOf(Type::Body));
        QToolTip::setFont(fontOf(Type::Body));
    }
    QApplication::setPalette(paletteOf(colours()));
    QToolTip::setPalette(paletteOf(colours()));
}

} // namespace ckptview::ui
