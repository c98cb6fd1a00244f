#pragma once

#include "ui/saving.h"

#include <QStyledItemDelegate>
#include <QTreeView>

class QMenu;

namespace ckptview::ui {

/// Gives rows a little air, and keeps text clear of a right-aligned number before it.
class RowDelegate : public QStyledItemDelegate {
public:
    static constexpr int kPadding = 8;

    using QStyledItemDelegate::QStyledItemDelegate;
    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override;
};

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
