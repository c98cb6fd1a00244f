#pragma once

#include "core/report/table.h"
#include "ui/widgets/row_view.h"

namespace ckptview::ui {

/// Paints the bars of shares and changes, and sizes the first column's text where the view wraps it.
class CellDelegate final : public RowDelegate {
public:
    explicit CellDelegate(QTreeView* view)
        : RowDelegate(view)
        , m_view(view)
    {
    }

    /// Of a bar with its number beside it.
    static int barCellWidth(const QFontMetrics& metrics, Unit unit);

    void paint(
        QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;

private:
    QTreeView* m_view;
};

} // namespace ckptview::ui
