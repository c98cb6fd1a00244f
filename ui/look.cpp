#include "ui/look.h"

#include "core/io/text.h"

#include <QApplication>
#include <QFile>
#include <QLineEdit>
#include <QPainter>
#include <QSplitter>
#include <QStyle>

#include <array>

namespace ckptview::ui {
namespace {

QBoxLayout* boxOf(QBoxLayout::Direction direction, std::initializer_list<LayoutItem> items)
{
    auto* box = new QBoxLayout(direction);
    for (const auto& item : items) {
        if (item.widget != nullptr) {
            box->addWidget(item.widget, item.stretch);
        } else if (item.layout != nullptr) {
            box->addLayout(item.layout, item.stretch);
        } else {
            box->addStretch(1);
        }
    }
    return box;
}

/// Takes its colour from the palette each time, so that it follows a change of theme.
class DimLabel final : public QLabel {
    void paintEvent(QPaintEvent* event) override
    {
        if (const auto colour = colours().faint; palette().color(QPalette::WindowText) != colour) {
            QPalette dimmed;
            dimmed.setColor(QPalette::WindowText, colour);
            setPalette(dimmed);
        }
        QLabel::paintEvent(event);
    }
};

QLabel* asPlain(QLabel* label, const QString& text)
{
    label->setTextFormat(Qt::PlainText);
    label->setWordWrap(true);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    // Without this, one long name would widen the whole window.
    label->setMinimumWidth(1);
    label->setText(text);
    return label;
}

} // namespace

QString oneLine(std::string_view text)
{
    constexpr std::size_t kLongestBytes = 1500;
    return qs(printable(text.substr(0, kLongestBytes))) + (text.size() > kLongestBytes ? "…" : "");
}

QString fittedName(const QFontMetrics& metrics, const QString& name, double width)
{
    auto text = name;
    for (auto dot = name.indexOf('.'); dot >= 0 && metrics.horizontalAdvance(text) > width;
        dot = name.indexOf('.', dot + 1)) {
        text = (name.indexOf('.', dot + 1) < 0 ? "" : "…") + name.mid(dot + 1);
    }
    return metrics.elidedText(text, Qt::ElideRight, static_cast<int>(width) + 1);
}

QString asTooltip(const QString& text)
{
    return text.isEmpty() ? text : "<p style='white-space:pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

QString withoutMnemonics(QString text)
{
    return text.replace('&', "&&");
}

std::string toPath(const QString& path)
{
    return QFile::encodeName(path).toStdString();
}

QString fromPath(const std::string& path)
{
    return QFile::decodeName(path.c_str());
}

QLabel* plainLabel(const QString& text)
{
    return asPlain(new QLabel, text);
}

QLabel* dimLabel(const QString& text)
{
    return asPlain(new DimLabel, text);
}

QLabel* headingLabel(const QString& text)
{
    auto* label = plainLabel(text);
    label->setFont(fontOf(Type::Heading));
    return label;
}

QLineEdit* filterBox(const QString& prompt)
{
    auto* box = new QLineEdit;
    box->setObjectName("filter");
    box->setAccessibleName(prompt);
    box->setPlaceholderText(prompt + " (Ctrl+F)");
    box->setClearButtonEnabled(true);
    return box;
}

void setOrHide(QLabel* label, const QString& text)
{
    label->setText(text);
    label->setHidden(text.isEmpty());
}

QBoxLayout* rowOf(std::initializer_list<LayoutItem> items)
{
    return boxOf(QBoxLayout::LeftToRight, items);
}

QBoxLayout* columnOf(std::initializer_list<LayoutItem> items)
{
    return boxOf(QBoxLayout::TopToBottom, items);
}

QWidget* panelOf(QLayout* layout, int margin)
{
    auto* panel = new QWidget;
    layout->setContentsMargins(margin, margin, margin, margin);
    panel->setLayout(layout);
    return panel;
}

QWidget* splitterOf(
    Qt::Orientation orientation, QWidget* first, int firstShare, QWidget* second, int secondShare)
{
    auto* splitter = new QSplitter(orientation);
    splitter->addWidget(first);
    splitter->addWidget(second);
    splitter->setHandleWidth(px(5));
    splitter->setSizes({1000 * firstShare, 1000 * secondShare});
    return splitter;
}

QLabel* labelFor(const QString& text, QWidget* buddy)
{
    auto* label = new QLabel(text);
    label->setBuddy(buddy);
    buddy->setAccessibleName(QString(text).remove('&'));
    return label;
}

} // namespace ckptview::ui
