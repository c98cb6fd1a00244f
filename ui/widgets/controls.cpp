#include "ui/widgets/controls.h"

#include <QHelpEvent>
#include <QPainter>
#include <QScrollArea>
#include <QToolTip>

namespace ckptview::ui {

namespace {

void drawFocusRing(QPainter& painter, const QWidget& widget, double radius)
{
    if (widget.hasFocus() && widget.window()->testAttribute(Qt::WA_KeyboardFocusChange)) {
        painter.setPen(QPen(colours().accent, 2));
        painter.setBrush(Qt::NoBrush);
        painter.drawRoundedRect(QRectF(widget.rect()).adjusted(1, 1, -1, -1), radius, radius);
    }
}

class Segment final : public QPushButton {
public:
    using QPushButton::QPushButton;

    QSize sizeHint() const override
    {
        return {fontMetrics().horizontalAdvance(text()) + px(20), px(kControlHeight - 4)};
    }
    QSize minimumSizeHint() const override { return sizeHint(); }

private:
    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        painter.setRenderHint(QPainter::Antialiasing);
        if (isChecked()) {
            painter.setPen(colours().border);
            painter.setBrush(colours().page);
            painter.drawRoundedRect(
                QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), px(kRadius - 1), px(kRadius - 1));
        }
        painter.setPen(isChecked() ? colours().text : colours().muted);
        painter.drawText(rect(), Qt::AlignCenter, text());
        drawFocusRing(painter, *this, px(kRadius - 1));
    }
};

class Rule final : public QWidget {
    void paintEvent(QPaintEvent* /*event*/) override { QPainter(this).fillRect(rect(), colours().divider); }
};

class AsideLabel final : public QLabel {
    bool event(QEvent* event) override
    {
        if (event->type() == QEvent::ToolTip && sizeHint().width() > width()) {
            QToolTip::showText(static_cast<QHelpEvent*>(event)->globalPos(), asTooltip(text()), this);
            return true;
        }
        return QLabel::event(event);
    }

    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        painter.setPen(colours().faint);
        painter.drawText(rect(), Qt::AlignVCenter,
            fontMetrics().elidedText(text(), text().contains('/') ? Qt::ElideLeft : Qt::ElideRight, width()));
    }
};

} // namespace

Segments::Segments(const QString& name, const QStringList& choices)
{
    setAccessibleName(name);
    setObjectName(name);
    auto* row = rowOf({});
    row->setContentsMargins(px(2), px(2), px(2), px(2));
    row->setSpacing(0);
    for (int index = 0; const auto& choice : choices) {
        auto* button = new Segment(choice);
        button->setCheckable(true);
        button->setChecked(index == 0);
        m_group.addButton(button, index++);
        row->addWidget(button);
    }
    setLayout(row);
    setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
    connect(&m_group, &QButtonGroup::idClicked, this, &Segments::chosen);
}

void Segments::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(colours().grid);
    painter.drawRoundedRect(rect(), px(kRadius), px(kRadius));
}

Chip::Chip(Sign sign)
    : m_sign(sign)
{
    setCheckable(true);
    setFont(fontOf(Type::Caption));
    setCursor(Qt::PointingHandCursor);
}

QString Chip::words() const
{
    return (qs(m_sign.symbol) + "  " + text()).trimmed() + (isChecked() ? "  ×" : "");
}

QSize Chip::sizeHint() const
{
    return {
        fontMetrics().horizontalAdvance(words() + (isChecked() ? "" : " ")) + px(20), px(kControlHeight - 3)};
}

void Chip::paintEvent(QPaintEvent* /*event*/)
{
    const auto [ink, tint] = colours().toneOf(m_sign.hue);
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(isChecked() ? ink : tint);
    painter.drawRoundedRect(rect(), height() / 2.0, height() / 2.0);
    painter.setPen(isChecked() ? colours().page : ink);
    painter.drawText(
        rect(), Qt::AlignCenter, fontMetrics().elidedText(words(), Qt::ElideRight, width() - px(6)));
    drawFocusRing(painter, *this, height() / 2.0);
}

LinkButton::LinkButton(const QString& text)
    : QPushButton(text)
{
    setFont(fontOf(Type::Strong));
    setCursor(Qt::PointingHandCursor);
    setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
}

void LinkButton::setMark(Mark mark)
{
    m_mark = mark;
    update();
}

QSize LinkButton::sizeHint() const
{
    return {fontMetrics().horizontalAdvance(text()) + px(kIconSize + 8), px(20)};
}

void LinkButton::paintEvent(QPaintEvent* /*event*/)
{
    const auto ink = colours().toneOf(m_mark).ink;
    QPainter painter(this);
    painter.setPen(ink);
    painter.drawText(rect().adjusted(px(3), 0, 0, 0), Qt::AlignVCenter, text());
    paintGlyph(painter,
        QRectF(width() - px(kIconSize), (height() - px(kIconSize)) / 2.0, px(kIconSize), px(kIconSize)),
        Glyph::ChevronRight, ink);
    drawFocusRing(painter, *this, px(3));
}

QWidget* ruleOf(Qt::Orientation orientation)
{
    auto* rule = new Rule;
    if (orientation == Qt::Horizontal) {
        rule->setFixedHeight(1);
    } else {
        rule->setFixedWidth(1);
    }
    return rule;
}

QBoxLayout* ruledOf(Qt::Orientation orientation, std::initializer_list<LayoutItem> parts)
{
    auto* box = orientation == Qt::Horizontal ? rowOf(parts) : columnOf(parts);
    for (int index = box->count() - 1; index > 0; --index) {
        box->insertWidget(index, ruleOf(orientation == Qt::Horizontal ? Qt::Vertical : Qt::Horizontal));
    }
    box->setSpacing(0);
    box->setContentsMargins(0, 0, 0, 0);
    return box;
}

QWidget* sectionOf(QLayout* layout)
{
    auto* panel = panelOf(layout);
    layout->setContentsMargins(px(kPadding), px(kGap), px(kPadding), px(kGap + 2));
    layout->setSpacing(px(6));
    return panel;
}

QBoxLayout* headingRow(const QString& title, QLabel* aside, std::initializer_list<QWidget*> controls)
{
    auto* heading = headingLabel(title);
    heading->setWordWrap(false);
    heading->setFixedSize(heading->sizeHint().width(), px(kControlHeight));
    auto* row = rowOf({heading, {aside != nullptr ? aside : asideLabel(), 1}});
    row->setSpacing(px(kGap));
    for (auto* control : controls) {
        row->addWidget(control);
    }
    return row;
}

QLabel* asideLabel(const QString& text)
{
    auto* label = new AsideLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    label->setMinimumWidth(1);
    return label;
}

QScrollArea* scrolling(QWidget* content)
{
    auto* area = new QScrollArea;
    area->setWidget(content);
    area->setWidgetResizable(true);
    area->setFrameShape(QFrame::NoFrame);
    area->setFocusPolicy(Qt::NoFocus);
    area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    content->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    return area;
}

} // namespace ckptview::ui
