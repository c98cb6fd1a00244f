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
        if (const auto colour = dimTextColour(QApplication::palette());
            palette().color(QPalette::WindowText) != colour) {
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

QIcon paintMark(Mark mark)
{
    QPixmap pixmap(64, 64);
    pixmap.fill(Qt::transparent);
    QPainter painter(&pixmap);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(mark == Mark::Error ? QColor(205, 60, 30)
            : mark == Mark::Warning      ? QColor(235, 170, 20)
                                         : QColor(50, 130, 195));
    if (mark == Mark::Warning) {
        painter.drawPolygon(QPolygon({{32, 2}, {63, 60}, {1, 60}}));
    } else if (mark == Mark::Error) {
        painter.drawPolygon(QPolygon({{32, 0}, {64, 32}, {32, 64}, {0, 32}}));
    } else {
        painter.drawEllipse(4, 4, 56, 56);
    }
    painter.setPen(QPen(mark == Mark::Warning ? Qt::black : Qt::white, 8, Qt::SolidLine, Qt::RoundCap));
    if (mark == Mark::Error) {
        painter.drawLines(QList<QLine>{{32, 16, 32, 34}, {32, 46, 32, 47}});
    } else {
        painter.drawLines(mark == Mark::Warning ? QList<QLine>{{32, 24, 32, 39}, {32, 51, 32, 52}}
                                                : QList<QLine>{{32, 17, 32, 18}, {32, 31, 32, 47}});
    }
    return {pixmap};
}

} // namespace

QString oneLine(std::string_view text)
{
    constexpr std::size_t kLongestBytes = 1500;
    return qs(printable(text.substr(0, kLongestBytes))) + (text.size() > kLongestBytes ? "…" : "");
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
    auto font = label->font();
    font.setBold(true);
    label->setFont(font);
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
    splitter->setHandleWidth(8);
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

bool isDark(const QPalette& palette)
{
    return palette.color(QPalette::Base).lightness() < 128;
}

QColor dimTextColour(const QPalette& palette)
{
    return isDark(palette) ? QColor(170, 172, 178) : QColor(92, 95, 102);
}

QColor seriesColour(std::size_t index, const QPalette& palette)
{
    const std::array colours{isDark(palette) ? QColor(86, 180, 233) : QColor(0, 114, 178),
        QColor(230, 159, 0), QColor(0, 158, 115), QColor(204, 121, 167), QColor(140, 140, 140)};
    return colours.at(index % colours.size());
}

QColor alarmColour(const QPalette& palette)
{
    return isDark(palette) ? QColor(255, 125, 90) : QColor(195, 55, 15);
}

QIcon markIcon(Mark mark)
{
    static const auto* const icons =
        new std::array{QIcon(), paintMark(Mark::Note), paintMark(Mark::Warning), paintMark(Mark::Error)};
    return icons->at(static_cast<std::size_t>(mark));
}

void applyTheme(Theme theme)
{
    if (theme == Theme::System) {
        QApplication::setPalette(QPalette());
        return;
    }
    const bool dark = theme == Theme::Dark;
    QPalette palette(
        dark ? QColor(56, 58, 62) : QColor(239, 239, 239), dark ? QColor(45, 47, 51) : QColor(239, 239, 239));
    for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText}) {
        palette.setColor(role, dark ? QColor(232, 232, 235) : QColor(Qt::black));
        palette.setColor(QPalette::Disabled, role, QColor(135, 135, 138));
    }
    palette.setColor(QPalette::Base, dark ? QColor(30, 31, 34) : QColor(Qt::white));
    palette.setColor(QPalette::AlternateBase, dark ? QColor(38, 39, 43) : QColor(247, 247, 247));
    palette.setColor(QPalette::PlaceholderText, QColor(135, 135, 138));
    palette.setColor(QPalette::Highlight, QColor(42, 110, 175));
    palette.setColor(QPalette::HighlightedText, Qt::white);
    QApplication::setStyle("Fusion");
    QApplication::setPalette(palette);
}

} // namespace ckptview::ui
