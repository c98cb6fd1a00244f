#include "ui/theme/flat_style.h"

#include "ui/theme/icons.h"
#include "ui/theme/tab_style.h"
#include "ui/theme/theme.h"

#include <QApplication>
#include <QKeyEvent>
#include <QMenu>
#include <QPainter>
#include <QStyleOption>

namespace ckptview::ui {
namespace {

void paintRounded(QPainter& painter, const QRectF& box, const QColor& fill, const QColor& edge, double radius)
{
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(edge);
    painter.setBrush(fill);
    painter.drawRoundedRect(box.adjusted(0.5, 0.5, -0.5, -0.5), radius, radius);
    painter.restore();
}

QRectF squareIn(const QRectF& box, double side)
{
    return {box.center().x() - side / 2, box.center().y() - side / 2, side, side};
}

bool isAccented(const QStyleOption& option, const QWidget* widget)
{
    return widget != nullptr && widget->property(kAccentProperty).toBool()
        && option.state.testFlag(QStyle::State_Enabled);
}

void paintControlPanel(QPainter& painter, const QStyleOption& option, bool isAccent, bool isOn)
{
    const auto& all = colours();
    const bool isHot = option.state.testFlags(QStyle::State_MouseOver | QStyle::State_Enabled);
    const auto fill = isAccent                        ? all.accent.lighter(isHot ? 110 : 100)
        : isOn                                        ? all.selection
        : option.state.testFlag(QStyle::State_Sunken) ? all.divider
        : isHot                                       ? all.grid
                                                      : all.page;
    paintRounded(painter, option.rect, fill, isAccent || isOn ? all.accent : all.border, px(kRadius));
}

void paintFocusRing(QPainter& painter, const QStyleOption& option, const QColor& colour, double inset)
{
    if (!option.state.testFlags(QStyle::State_HasFocus | QStyle::State_KeyboardFocusChange)) {
        return;
    }
    painter.save();
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(QPen(colour, 1.6));
    painter.setBrush(Qt::NoBrush);
    painter.drawRoundedRect(QRectF(option.rect).adjusted(inset, inset, -inset, -inset), px(4), px(4));
    painter.restore();
}

void paintCheckBox(QPainter& painter, const QStyleOption& option)
{
    const bool isOn = !option.state.testFlag(QStyle::State_Off);
    const auto fill = option.state.testFlag(QStyle::State_Enabled) ? colours().accent : colours().border;
    const QRectF box = squareIn(option.rect, px(kIconSize)).toRect();
    paintRounded(painter, box, isOn ? fill : colours().page, isOn ? fill : colours().border, px(3));
    if (option.state.testFlag(QStyle::State_NoChange)) {
        painter.fillRect(
            QRectF(box.left() + px(3), box.center().y() - 1, box.width() - px(6), 2), colours().page);
    } else if (isOn) {
        paintGlyph(painter, box.adjusted(1, 1, -1, -1), Glyph::Tick, colours().page);
    }
}

void paintBottomLine(QPainter& painter, const QRect& box)
{
    painter.fillRect(box.left(), box.bottom(), box.width(), 1, colours().divider);
}

/// A selected row is tinted and keeps its ink, where selected text is inverted.
QStyleOptionViewItem withTintedSelection(QStyleOptionViewItem item)
{
    item.palette.setColor(QPalette::Highlight, colours().selection);
    item.palette.setColor(QPalette::HighlightedText, item.palette.color(QPalette::Text));
    return item;
}

} // namespace

FlatStyle::FlatStyle()
    : QProxyStyle("Fusion")
{
    qApp->installEventFilter(this);
}

void FlatStyle::drawPrimitive(
    PrimitiveElement element, const QStyleOption* option, QPainter* painter, const QWidget* widget) const
{
    const auto& all = colours();
    const auto glyph = [&](Glyph shape) {
        paintGlyph(*painter, squareIn(option->rect, px(kIconSize)), shape,
            option->state.testFlag(State_Enabled) ? all.muted : all.border);
    };
    switch (element) {
    case PE_PanelButtonCommand:
        paintControlPanel(*painter, *option, isAccented(*option, widget), option->state.testFlag(State_On));
        break;
    case PE_PanelButtonTool:
        if (option->state.testFlag(State_On)) {
            paintRounded(*painter, option->rect, all.selection, all.accent, px(kRadius));
            break;
        }
        paintRounded(*painter, option->rect,
            option->state.testAnyFlags(State_MouseOver | State_Sunken) ? all.divider : all.sidebar,
            Qt::transparent, px(kRadius));
        break;
    case PE_PanelLineEdit:
        if (const auto* frame = qstyleoption_cast<const QStyleOptionFrame*>(option);
            frame != nullptr && frame->lineWidth > 0) {
            paintRounded(*painter, option->rect, all.page,
                option->state.testFlag(State_HasFocus) ? all.accent : all.border, px(kRadius));
        }
        break;
    case PE_FrameFocusRect:
        if (option->state.testFlag(State_KeyboardFocusChange)) {
            auto focused = *option;
            focused.state |= State_HasFocus;
            paintFocusRing(*painter, focused, isAccented(*option, widget) ? all.page : all.accent, 0.8);
        }
        break;
    case PE_Frame:
    case PE_FrameMenu:
        paintRounded(
            *painter, option->rect, Qt::transparent, element == PE_Frame ? all.divider : all.border, 0);
        break;
    case PE_PanelMenu: paintRounded(*painter, option->rect, all.page, all.border, 0); break;
    case PE_FrameTabWidget:
        painter->fillRect(option->rect.left(), option->rect.top(), option->rect.width(), 1, all.divider);
        break;
    case PE_FrameTabBarBase: paintBottomLine(*painter, option->rect); break;
    case PE_IndicatorCheckBox:
    case PE_IndicatorItemViewItemCheck: paintCheckBox(*painter, *option); break;
    case PE_IndicatorBranch:
        if (option->state.testFlag(State_Children)) {
            glyph(option->state.testFlag(State_Open) ? Glyph::ChevronDown : Glyph::ChevronRight);
        }
        break;
    case PE_IndicatorArrowDown: glyph(Glyph::ChevronDown); break;
    case PE_IndicatorArrowLeft: glyph(Glyph::ChevronLeft); break;
    case PE_IndicatorArrowRight: glyph(Glyph::ChevronRight); break;
    case PE_IndicatorTabClose:
        if (option->state.testFlag(State_Raised)) {
            paintRounded(*painter, option->rect, all.divider, Qt::transparent, px(4));
        }
        glyph(Glyph::Close);
        break;
    case PE_IndicatorTabTearLeft:
    case PE_IndicatorTabTearRight:
    case PE_PanelMenuBar:
    case PE_PanelScrollAreaCorner: break;
    case PE_PanelItemViewRow:
    case PE_PanelItemViewItem:
        if (const auto* item = qstyleoption_cast<const QStyleOptionViewItem*>(option)) {
            const auto tinted = withTintedSelection(*item);
            QProxyStyle::drawPrimitive(element, &tinted, painter, widget);
        }
        break;
    default: QProxyStyle::drawPrimitive(element, option, painter, widget);
    }
}

void FlatStyle::drawControl(
    ControlElement element, const QStyleOption* option, QPainter* painter, const QWidget* widget) const
{
    const auto& all = colours();
    const int mnemonicFlag = m_isAltHeld ? Qt::TextShowMnemonic : Qt::TextHideMnemonic;
    if (const auto* tab = qstyleoption_cast<const QStyleOptionTab*>(option);
        tab != nullptr && element == CE_TabBarTab) {
        paintTab(*painter, *tab, widget, mnemonicFlag);
    } else if (const auto* button = qstyleoption_cast<const QStyleOptionButton*>(option);
        button != nullptr && element == CE_PushButtonLabel) {
        auto label = *button;
        // Fusion sets the words right against the icon.
        label.text.prepend(label.icon.isNull() ? "" : " ");
        if (isAccented(*option, widget) || option->state.testFlag(State_On)) {
            label.palette.setColor(QPalette::ButtonText, isAccented(*option, widget) ? all.page : all.accent);
        }
        QProxyStyle::drawControl(element, &label, painter, widget);
    } else if (const auto* item = qstyleoption_cast<const QStyleOptionViewItem*>(option);
        item != nullptr && element == CE_ItemViewItem) {
        const auto tinted = withTintedSelection(*item);
        QProxyStyle::drawControl(element, &tinted, painter, widget);
    } else if (const auto* header = qstyleoption_cast<const QStyleOptionHeader*>(option);
        header != nullptr && element == CE_Header) {
        painter->save();
        painter->fillRect(option->rect, all.page);
        paintBottomLine(*painter, option->rect);
        const bool isSorted = header->sortIndicator != QStyleOptionHeader::None;
        const bool isRight = header->textAlignment.testFlag(Qt::AlignRight);
        const int arrow = isSorted ? px(12) : 0;
        const auto room = option->rect.adjusted(
            px(kGap) + (isRight ? arrow - px(6) : 0), 0, -px(kGap) - (isRight ? 0 : arrow - px(6)), 0);
        painter->setFont(fontOf(Type::Caption));
        painter->setPen(isSorted ? all.text : all.faint);
        QRect taken;
        painter->drawText(room, static_cast<int>(header->textAlignment | Qt::AlignVCenter),
            painter->fontMetrics().elidedText(header->text, Qt::ElideRight, room.width()), &taken);
        if (isSorted) {
            paintGlyph(*painter,
                QRectF(
                    isRight ? taken.left() - arrow - 1 : taken.right() + 2, room.top(), arrow, room.height()),
                header->sortIndicator == QStyleOptionHeader::SortUp ? Glyph::ChevronDown : Glyph::ChevronUp,
                all.text);
        }
        painter->restore();
    } else if (const auto* entry = qstyleoption_cast<const QStyleOptionMenuItem*>(option);
        entry != nullptr && element == CE_MenuBarItem) {
        if (option->state.testFlag(State_Selected)) {
            paintRounded(*painter, option->rect, all.divider, Qt::transparent, px(kRadius));
        }
        painter->setPen(all.muted);
        painter->drawText(option->rect, Qt::AlignCenter | mnemonicFlag, entry->text);
    } else if (const auto* bar = qstyleoption_cast<const QStyleOptionProgressBar*>(option);
        bar != nullptr && element == CE_ProgressBar && bar->maximum > bar->minimum) {
        QRectF track(option->rect.left(), option->rect.center().y() - px(2), option->rect.width(), px(6));
        paintRounded(*painter, track, all.divider, all.divider, px(3));
        track.setWidth(std::max<double>(
            px(6), track.width() * (bar->progress - bar->minimum) / (bar->maximum - bar->minimum)));
        paintRounded(*painter, track, all.accent, all.accent, px(3));
    } else if (element == CE_HeaderEmptyArea) {
        paintBottomLine(*painter, option->rect);
    } else if (element == CE_Splitter) {
        // A hairline handle is a divider; a wide one is only a gap.
        if (std::min(option->rect.width(), option->rect.height()) == 1) {
            painter->fillRect(option->rect, all.divider);
        }
    } else if (element != CE_MenuBarEmptyArea) {
        QProxyStyle::drawControl(element, option, painter, widget);
    }
}

void FlatStyle::drawComplexControl(
    ComplexControl control, const QStyleOptionComplex* option, QPainter* painter, const QWidget* widget) const
{
    const auto& all = colours();
    if (control == CC_ComboBox) {
        paintControlPanel(*painter, *option, false, false);
        paintGlyph(*painter,
            squareIn(subControlRect(control, option, SC_ComboBoxArrow, widget), px(kIconSize)),
            Glyph::ChevronDown, all.muted);
        paintFocusRing(*painter, *option, all.accent, 1);
    } else if (control == CC_ScrollBar) {
        painter->fillRect(option->rect, option->palette.window());
        const auto colour = option->state.testFlag(State_MouseOver) ? all.faint : all.border;
        paintRounded(*painter,
            subControlRect(control, option, SC_ScrollBarSlider, widget).adjusted(2, 2, -2, -2), colour,
            colour, px(3));
    } else if (control == CC_Slider) {
        const auto knob = squareIn(subControlRect(control, option, SC_SliderHandle, widget), px(13));
        QRectF track(option->rect.left() + 1, knob.center().y() - px(2), option->rect.width() - 2, px(4));
        paintRounded(*painter, track, all.divider, all.divider, px(2));
        track.setRight(knob.center().x());
        paintRounded(*painter, track, all.accent, all.accent, px(2));
        const bool isFocused = option->state.testFlag(State_HasFocus);
        paintRounded(*painter, knob, isFocused ? all.accent : all.page, isFocused ? all.accent : all.muted,
            knob.width() / 2);
    } else {
        QProxyStyle::drawComplexControl(control, option, painter, widget);
    }
}

QSize FlatStyle::sizeFromContents(
    ContentsType type, const QStyleOption* option, const QSize& size, const QWidget* widget) const
{
    const auto usual = QProxyStyle::sizeFromContents(type, option, size, widget);
    switch (type) {
    case CT_PushButton: {
        const auto* button = qstyleoption_cast<const QStyleOptionButton*>(option);
        return {size.width() + px(button != nullptr && !button->icon.isNull() ? 24 : 20), px(kControlHeight)};
    }
    case CT_ComboBox: return {size.width() + px(38), px(kControlHeight)};
    case CT_LineEdit: return {usual.width(), px(kControlHeight)};
    case CT_HeaderSection: return {usual.width(), px(kRowHeight)};
    case CT_MenuBarItem: return {size.width() + px(14), px(kRowHeight)};
    case CT_MenuItem:
        return {usual.width(),
            usual.height() > size.height() ? std::max(usual.height(), px(kRowHeight)) : usual.height()};
    case CT_ItemViewItem: return {usual.width(), std::max(usual.height(), px(kRowHeight))};
    case CT_TabBarTab:
        if (const auto* tab = qstyleoption_cast<const QStyleOptionTab*>(option)) {
            return sizeOfTab(*tab, widget);
        }
        return usual;
    default: return usual;
    }
}

QRect FlatStyle::subElementRect(SubElement element, const QStyleOption* option, const QWidget* widget) const
{
    const auto usual = QProxyStyle::subElementRect(element, option, widget);
    switch (element) {
    case SE_LineEditContents: return usual.adjusted(px(4), 0, -px(4), 0);
    case SE_TabBarTabRightButton: return usual.translated(option->rect.right() - px(6) - usual.right(), 0);
    // The tab paints its own text, and elides it there.
    case SE_TabBarTabText: return {0, 0, 10'000, usual.height()};
    default: return usual;
    }
}

QRect FlatStyle::subControlRect(
    ComplexControl control, const QStyleOptionComplex* option, SubControl part, const QWidget* widget) const
{
    if (const auto* bar = qstyleoption_cast<const QStyleOptionSlider*>(option);
        bar != nullptr && control == CC_ScrollBar) {
        // It has no arrows, so the groove is all of it.
        const bool isWide = bar->orientation == Qt::Horizontal;
        const int length = isWide ? bar->rect.width() : bar->rect.height();
        const double share =
            bar->pageStep / std::max(1.0, static_cast<double>(bar->maximum) - bar->minimum + bar->pageStep);
        const int knob = std::min(length, std::max(px(28), static_cast<int>(share * length)));
        const int start = sliderPositionFromValue(
            bar->minimum, bar->maximum, bar->sliderPosition, length - knob, bar->upsideDown);
        const auto span = [&](int from, int to) {
            return isWide ? QRect(from, 0, to - from, bar->rect.height())
                          : QRect(0, from, bar->rect.width(), to - from);
        };
        switch (part) {
        case SC_ScrollBarGroove: return span(0, length);
        case SC_ScrollBarSlider: return span(start, start + knob);
        case SC_ScrollBarSubPage: return span(0, start);
        case SC_ScrollBarAddPage: return span(start + knob, length);
        default: return {};
        }
    }
    const auto usual = QProxyStyle::subControlRect(control, option, part, widget);
    return control == CC_ComboBox && part == SC_ComboBoxEditField
        ? QRect(px(kGap), usual.top(), option->rect.width() - px(28), usual.height())
        : usual;
}

int FlatStyle::pixelMetric(PixelMetric metric, const QStyleOption* option, const QWidget* widget) const
{
    switch (metric) {
    case PM_ScrollBarExtent: return px(10);
    case PM_ButtonIconSize:
    case PM_SmallIconSize:
    case PM_TabBarIconSize:
    case PM_IndicatorWidth:
    case PM_IndicatorHeight: return px(kIconSize);
    case PM_MenuButtonIndicator: return px(16);
    case PM_TabCloseIndicatorWidth:
    case PM_TabCloseIndicatorHeight: return px(18);
    case PM_LayoutHorizontalSpacing:
    case PM_LayoutVerticalSpacing: return px(kGap);
    case PM_LayoutLeftMargin:
    case PM_LayoutRightMargin: return px(kPadding);
    case PM_LayoutTopMargin:
    case PM_LayoutBottomMargin: return px(12);
    case PM_MenuVMargin: return px(4);
    case PM_ToolTipLabelFrameWidth: return px(5);
    case PM_TabBarBaseOverlap: return 1;
    case PM_ButtonShiftHorizontal:
    case PM_ButtonShiftVertical:
    case PM_MenuBarItemSpacing:
    case PM_TabBarTabOverlap: return 0;
    default: return QProxyStyle::pixelMetric(metric, option, widget);
    }
}

int FlatStyle::styleHint(
    StyleHint hint, const QStyleOption* option, const QWidget* widget, QStyleHintReturn* answer) const
{
    switch (hint) {
    case SH_UnderlineShortcut: return m_isAltHeld || qobject_cast<const QMenu*>(widget) != nullptr ? 1 : 0;
    case SH_ComboBox_Popup:
    case SH_DialogButtonBox_ButtonsHaveIcons:
    case SH_EtchDisabledText:
    case SH_ItemView_ActivateItemOnSingleClick:
    case SH_Widget_Animation_Duration: return 0;
    case SH_Slider_AbsoluteSetButtons: return Qt::LeftButton;
    default: return QProxyStyle::styleHint(hint, option, widget, answer);
    }
}

QIcon FlatStyle::standardIcon(StandardPixmap icon, const QStyleOption* option, const QWidget* widget) const
{
    return icon == SP_LineEditClearButton ? glyphIcon(Glyph::Close)
                                          : QProxyStyle::standardIcon(icon, option, widget);
}

bool FlatStyle::eventFilter(QObject* watched, QEvent* event)
{
    const bool isKey = event->type() == QEvent::KeyPress || event->type() == QEvent::KeyRelease;
    if ((isKey && static_cast<QKeyEvent*>(event)->key() == Qt::Key_Alt)
        || event->type() == QEvent::WindowDeactivate) {
        const bool isHeld = event->type() == QEvent::KeyPress;
        if (std::exchange(m_isAltHeld, isHeld) != isHeld) {
            for (auto* window : QApplication::topLevelWidgets()) {
                window->update();
            }
        }
    }
    return QProxyStyle::eventFilter(watched, event);
}

} // namespace ckptview::ui
