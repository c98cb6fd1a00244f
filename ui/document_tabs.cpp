#include "ui/document_tabs.h"

#include "ui/look.h"
#include "ui/theme/flat_style.h"

#include <QCoreApplication>
#include <QMouseEvent>
#include <QPainter>
#include <QTabBar>
#include <QToolButton>

#include <algorithm>
#include <utility>

namespace ckptview::ui {

DocumentTabs::DocumentTabs()
    : m_add(new QToolButton(this))
{
    tabBar()->setProperty(kDocumentsProperty, true);
    tabBar()->setDrawBase(false);
    tabBar()->installEventFilter(this);
    setAccessibleName("Open files");
    setTabsClosable(true);
    setMovable(true);
    // A row that is too long scrolls, so that every title stays whole.
    setElideMode(Qt::ElideNone);
    setUsesScrollButtons(true);
    setDocumentMode(true);
    tabBar()->setExpanding(false);
    for (const auto corner : {Qt::TopLeftCorner, Qt::TopRightCorner}) {
        // A tab widget goes by a corner's size hint, which a layout's margin gives it.
        setCornerWidget(panelOf(new QHBoxLayout), corner);
        cornerWidget(corner)->setAttribute(Qt::WA_TransparentForMouseEvents);
    }
    m_add->setObjectName("addTab");
    m_add->setIcon(glyphIcon(Glyph::Add));
    m_add->setAutoRaise(true);
    m_add->setAccessibleName("Open more");
    m_add->setToolTip("Open more");
    m_add->resize(px(kControlHeight), px(kControlHeight));
    connect(m_add, &QToolButton::clicked, this,
        [this] { Q_EMIT additionRequested(m_add->mapToGlobal(m_add->rect().bottomLeft())); });
}

void DocumentTabs::reserveEnds(int left, int right)
{
    cornerWidget(Qt::TopLeftCorner)->layout()->setContentsMargins(left, 0, 0, 0);
    cornerWidget(Qt::TopRightCorner)
        ->layout()
        ->setContentsMargins(right + m_add->width() + px(kGap), 0, 0, 0);
    QCoreApplication::postEvent(this, new QEvent(QEvent::LayoutRequest));
}

bool DocumentTabs::eventFilter(QObject* watched, QEvent* event)
{
    if (event->type() == QEvent::Paint) {

        m_add->move(tabBar()->x() + std::min(tabBar()->sizeHint().width(), tabBar()->width()) + px(5),
            (px(kTabHeight) - m_add->height()) / 2);
        m_add->raise();
    } else if (event->type() == QEvent::ContextMenu) {
        const auto* request = static_cast<QContextMenuEvent*>(event);
        const int index = request->reason() == QContextMenuEvent::Keyboard ? currentIndex()
                                                                           : tabBar()->tabAt(request->pos());
        if (index >= 0) {
            Q_EMIT menuRequested(index, request->globalPos());
        }
        return true;
    } else if (event->type() == QEvent::MouseButtonRelease) {
        const auto* click = static_cast<QMouseEvent*>(event);
        if (const int index = tabBar()->tabAt(click->pos());
            click->button() == Qt::MiddleButton && index >= 0) {
            Q_EMIT tabCloseRequested(index);
            return true;
        }
    }
    return QTabWidget::eventFilter(watched, event);
}

void DocumentTabs::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.fillRect(0, 0, width(), px(kTabHeight), colours().sidebar);
    painter.fillRect(0, px(kTabHeight) - 1, width(), 1, colours().divider);
}

} // namespace ckptview::ui
