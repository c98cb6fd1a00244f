#include "ui/widgets/banner.h"

#include "ui/look.h"
#include "ui/theme/icons.h"

#include <QPainter>

namespace ckptview::ui {

Banner::Banner(QLayout* buttons)
    : m_headline(plainLabel())
    , m_text(plainLabel())
{
    m_headline->setObjectName("headline");
    m_headline->setFont(fontOf(Type::Strong));
    m_headline->setWordWrap(false);
    m_headline->setMinimumWidth(0);
    m_text->setObjectName("verdict");
    setLayout(rowOf({m_headline, {m_text, 1}, buttons}));
    m_headline->hide();
    layout()->setContentsMargins(px(kPadding + kIconSize + kGap), px(5), px(kPadding), px(5));
    setMinimumHeight(px(32));
}

void Banner::say(std::optional<Mark> mark, const QString& text, const QString& headline)
{
    constexpr qsizetype kLongestVerdict = 420;
    m_mark = mark;
    setOrHide(m_headline, headline);
    m_text->setText(text.size() > kLongestVerdict ? text.left(kLongestVerdict) + "…" : text);
    m_text->setToolTip(text.size() > kLongestVerdict ? asTooltip(text) : "");
    update();
}

void Banner::paintEvent(QPaintEvent* /*event*/)
{
    if (const auto ink = m_mark ? colours().toneOf(*m_mark).ink : colours().text;
        m_headline->palette().color(QPalette::WindowText) != ink) {
        QPalette inked;
        inked.setColor(QPalette::WindowText, ink);
        m_headline->setPalette(inked);
    }
    QPainter painter(this);
    painter.fillRect(rect(), m_mark ? colours().toneOf(*m_mark).tint : colours().sidebar);
    paintMark(painter, QRectF(px(kPadding), (height() - px(kIconSize)) / 2.0, px(kIconSize), px(kIconSize)),
        m_mark.value_or(Mark::Note));
}

} // namespace ckptview::ui
