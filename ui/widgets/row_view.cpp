#include "ui/widgets/row_view.h"

#include <QApplication>
#include <QClipboard>
#include <QContextMenuEvent>
#include <QHeaderView>
#include <QMenu>

namespace ckptview::ui {
namespace {

/// Indents its titles as RowDelegate does the cells.
class PaddedHeader final : public QHeaderView {
public:
    explicit PaddedHeader(QWidget* parent)
        : QHeaderView(Qt::Horizontal, parent)
    {
        setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
        setStretchLastSection(true);
    }

private:
    void initStyleOptionForIndex(QStyleOptionHeader* option, int section) const override
    {
        QHeaderView::initStyleOptionForIndex(option, section);
        if (section > 0 && option->textAlignment.testFlag(Qt::AlignLeft)) {
            option->text.prepend("  ");
        }
    }
};

} // namespace

QSize RowDelegate::sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    return {option.fontMetrics.horizontalAdvance(index.data().toString()) + 3 * option.fontMetrics.height(),
        option.fontMetrics.height() + kPadding};
}

void RowDelegate::initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const
{
    QStyledItemDelegate::initStyleOption(option, index);
    if (index.column() > 0 && option->displayAlignment.testFlag(Qt::AlignLeft)) {
        option->text.prepend("  ");
    }
}

RowView::RowView()
{
    setHeader(new PaddedHeader(this));
    setItemDelegate(new RowDelegate(this));
    setUniformRowHeights(true);
    setFrameShape(NoFrame);
    setAllColumnsShowFocus(true);
    setSelectionMode(ExtendedSelection);
    setHorizontalScrollMode(ScrollPerPixel);
    setIndentation(fontMetrics().height());
}

void RowView::copyRows()
{
    constexpr qsizetype kMostCopiedRows = 5000;
    QModelIndexList rows;
    for (const auto& range : selectionModel()->selection()) {
        for (int row = range.top(); row <= range.bottom() && rows.size() <= kMostCopiedRows; ++row) {
            rows.push_back(model()->index(row, 0, range.parent()));
        }
    }
    if (rows.size() > kMostCopiedRows) {
        showError(this, "That is too many rows for the clipboard; export them as CSV instead.");
        return;
    }
    if (rows.size() > 1) {
        rows.prepend(QModelIndex());
    }
    QStringList lines;
    for (const auto& row : rows) {
        QStringList cells;
        for (int column = 0; column < model()->columnCount(); ++column) {
            if (!isColumnHidden(column)) {
                cells << (row.isValid() ? row.siblingAtColumn(column).data()
                                        : model()->headerData(column, Qt::Horizontal))
                             .toString();
            }
        }
        lines << cells.join('\t');
    }
    if (!lines.isEmpty()) {
        QApplication::clipboard()->setText(lines.join('\n'));
    }
}

void RowView::keyPressEvent(QKeyEvent* event)
{
    if (event->matches(QKeySequence::Copy)) {
        copyRows();
    } else {
        QTreeView::keyPressEvent(event);
    }
}

void RowView::contextMenuEvent(QContextMenuEvent* event)
{
    QMenu menu(this);
    menu.addAction("&Copy rows\tCtrl+C", this, &RowView::copyRows)
        ->setEnabled(selectionModel()->hasSelection());
    extendMenu(menu);
    menu.addAction("&Export CSV…", this, [this] { exportCsv(this, *this); });
    menu.exec(event->globalPos());
}

} // namespace ckptview::ui
