#include "ui/widgets/roomy_splitter.h"

#include <QHeaderView>
#include <QScrollBar>

#include <algorithm>

namespace ckptview::ui {

RoomySplitter::RoomySplitter(
    QWidget* left, QWidget* right, double leftShare, QTreeView* view, double mostShare)
    : m_view(view)
    , m_mostShare(mostShare)
{
    addWidget(left);
    addWidget(right);
    setHandleWidth(1);
    setSizes({static_cast<int>(10'000 * leftShare), static_cast<int>(10'000 * (1 - leftShare))});
    connect(this, &QSplitter::splitterMoved, this, [this] { m_isPlacedByUser = true; });
    // Queued, since these come in the middle of laying the view out.
    connect(view->horizontalScrollBar(), &QScrollBar::rangeChanged, this, &RoomySplitter::makeRoom,
        Qt::QueuedConnection);
    connect(view->header(), &QHeaderView::geometriesChanged, this, &RoomySplitter::makeRoom,
        Qt::QueuedConnection);
    connect(
        view->header(), &QHeaderView::sectionResized, this, &RoomySplitter::makeRoom, Qt::QueuedConnection);
}

void RoomySplitter::makeRoom()
{
    const int pane = widget(0)->isAncestorOf(m_view) ? 0 : 1;
    auto widths = sizes();
    const int growth = std::min(m_view->header()->length() - m_view->viewport()->width(),
        static_cast<int>(m_mostShare * width()) - widths[pane]);
    if (growth > 0 && !m_isPlacedByUser && isVisible()
        && widths[1 - pane] > widget(1 - pane)->minimumSizeHint().width()) {
        widths[pane] += growth;
        widths[1 - pane] = std::max(widths[1 - pane] - growth, widget(1 - pane)->minimumSizeHint().width());
        setSizes(widths);
    }
}

} // namespace ckptview::ui
