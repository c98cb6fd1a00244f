#pragma once

#include <QSplitter>
#include <QTreeView>

namespace ckptview::ui {

/// Two panes side by side. The one that holds `view` widens rather than let it scroll sideways, up to
/// `mostShare` of the whole, until the user drags the handle.
class RoomySplitter final : public QSplitter {
public:
    RoomySplitter(QWidget* left, QWidget* right, double leftShare, QTreeView* view, double mostShare);

private:
    void makeRoom();

    QTreeView* m_view;
    double m_mostShare;
    bool m_isPlacedByUser = false;
};

} // namespace ckptview::ui
