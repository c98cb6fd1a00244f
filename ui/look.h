#pragma once

#include "core/report/report.h"
#include "ui/theme/icons.h"
#include "ui/theme/theme.h"

#include <QBoxLayout>
#include <QColor>
#include <QIcon>
#include <QLabel>
#include <QPalette>

class QLineEdit;

namespace ckptview::ui {

inline QString qs(std::string_view text)
{
    return QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()));
}
/// Text from a file, on one line and of a length that a widget can bear.
QString oneLine(std::string_view text);
/// A dotted name that fits `width`: it loses whole parts from its start, and then the end of the last.
QString fittedName(const QFontMetrics& metrics, const QString& name, double width);
/// Tooltips guess rich text, so everything in one is escaped.
QString asTooltip(const QString& text);
/// Menus and tabs take "&" for a shortcut.
QString withoutMnemonics(QString text);
/// Paths go between Qt and the core in the file system's encoding.
std::string toPath(const QString& path);
QString fromPath(const std::string& path);

/// Wraps, can be selected, and never takes its text for markup.
QLabel* plainLabel(const QString& text = {});
QLabel* headingLabel(const QString& text = {});
QLabel* dimLabel(const QString& text = {});
/// The box that Ctrl+F goes to.
QLineEdit* filterBox(const QString& prompt);
/// Hides the label while it has nothing to say.
void setOrHide(QLabel* label, const QString& text);

/// A widget, a layout, or (as nothing) stretch, with its share of the spare room.
struct LayoutItem {
    // NOLINTBEGIN(google-explicit-constructor)
    LayoutItem() = default;
    LayoutItem(QWidget* added, int share = 0)
        : widget(added)
        , stretch(share)
    {
    }
    LayoutItem(QLayout* added, int share = 0)
        : layout(added)
        , stretch(share)
    {
    }
    // NOLINTEND(google-explicit-constructor)
    QWidget* widget = nullptr;
    QLayout* layout = nullptr;
    int stretch = 1;
};
QBoxLayout* rowOf(std::initializer_list<LayoutItem> items);
QBoxLayout* columnOf(std::initializer_list<LayoutItem> items);
QWidget* panelOf(QLayout* layout, int margin = 0);
QWidget* splitterOf(
    Qt::Orientation orientation, QWidget* first, int firstShare, QWidget* second, int secondShare);
/// A label whose mnemonic leads to `buddy`, and which names it for screen readers.
QLabel* labelFor(const QString& text, QWidget* buddy);

} // namespace ckptview::ui
