#pragma once

#include <QProxyStyle>

namespace ckptview::ui {

/// A push button with this property set is the page's main action.
constexpr auto kAccentProperty = "primary";
/// A tab bar with this property set holds documents; any other holds pages.
constexpr auto kDocumentsProperty = "documents";

/// Paints Qt's own widgets in the theme's colours. What follows a tab character in a tab's text is
/// its detail: a count for a page, a place for a document.
class FlatStyle final : public QProxyStyle {
public:
    FlatStyle();

    void drawPrimitive(PrimitiveElement element, const QStyleOption* option, QPainter* painter,
        const QWidget* widget) const override;
    void drawControl(ControlElement element, const QStyleOption* option, QPainter* painter,
        const QWidget* widget) const override;
    void drawComplexControl(ComplexControl control, const QStyleOptionComplex* option, QPainter* painter,
        const QWidget* widget) const override;
    QSize sizeFromContents(ContentsType type, const QStyleOption* option, const QSize& size,
        const QWidget* widget) const override;
    QRect subElementRect(
        SubElement element, const QStyleOption* option, const QWidget* widget) const override;
    QRect subControlRect(ComplexControl control, const QStyleOptionComplex* option, SubControl part,
        const QWidget* widget) const override;
    int pixelMetric(PixelMetric metric, const QStyleOption* option, const QWidget* widget) const override;
    int styleHint(StyleHint hint, const QStyleOption* option, const QWidget* widget,
        QStyleHintReturn* answer) const override;
    QIcon standardIcon(StandardPixmap icon, const QStyleOption* option, const QWidget* widget) const override;

private:
    /// Underlines the mnemonics while Alt is held.
    bool eventFilter(QObject* watched, QEvent* event) override;

    bool m_isAltHeld = false;
};

} // namespace ckptview::ui
