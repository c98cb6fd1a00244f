#pragma once

#include "ui/saving.h"

#include <QTreeView>

class QMenu;

namespace ckptview::ui {

/// A tree or table whose rows can be copied and exported.
class RowView : public QTreeView, public CsvSource {
    Q_OBJECT

public:
    RowView();

protected:
    virtual void extendMenu(QMenu& /*menu*/) { }
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    /// Tab-separated, with a heading if there are several rows.
    void copyRows();
};

} // namespace ckptview::ui
