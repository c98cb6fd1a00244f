#include "ui/widgets/cell_delegate.h"

#include "ui/look.h"
#include "ui/models/table_model.h"

#include <QPainter>

namespace ckptview::ui {
namespace {

int numberWidth(const QFontMetrics& metrics, bool isShare)
{
    return metrics.horizontalAdvance(isShare ? "100.0 %  " : "0.001234  ");
}

} // namespace

int CellDelegate::barCellWidth(const QFontMetrics& metrics, Unit unit)
{
    return numberWidth(metrics, unit == Unit::Share) + (unit == Unit::Share ? 4 : 7) * metrics.height();
}

void CellDelegate::paint(
    QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    RowDelegate::paint(painter, option, index);
    if (const auto badges = index.data(TableModel::kBadgesRole).toStringList(); !badges.isEmpty()) {
        double left = option.rect.left() + option.fontMetrics.horizontalAdvance(index.data().toString())
            + px(index.data(Qt::DecorationRole).isValid() ? 34 : 14);
        painter->save();
        painter->setClipRect(option.rect);
        for (const auto& badge : badges) {
            left = paintBadge(*painter, left, option.rect.center().y() + 1, badge, colours().accent,
                       colours().selection)
                       .right()
                + px(4);
        }
        painter->restore();
    }
    if (const auto fraction = index.data(TableModel::kBarRole); fraction.isValid()) {
        const bool isShare = index.data().toString().endsWith('%');
        const int inset = (option.rect.height() - px(isShare ? 6 : 10)) / 2;
        QRectF bar = option.rect.adjusted(
            px(kGap), inset, -numberWidth(option.fontMetrics, isShare) - px(kGap), -inset);
        const auto colour = index.data(TableModel::kBarColourRole);
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        painter->setPen(Qt::NoPen);
        painter->setBrush(isShare ? colours().grid : Qt::transparent);
        painter->drawRoundedRect(bar, 2, 2);
        bar.setWidth(fraction.toDouble() > 0 && bar.width() > 0
                ? std::max(1.0, bar.width() * fraction.toDouble())
                : 0);
        painter->setBrush(colour.isValid() ? colour.value<QColor>() : colours().accent);
        painter->drawRoundedRect(bar, 2, 2);
        painter->restore();
    }
}

QSize CellDelegate::sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    if (!m_view->wordWrap() || index.column() > 0) {
        return RowDelegate::sizeHint(option, index);
    }
    const int width = m_view->columnWidth(0) - (index.parent().isValid() ? 2 : 1) * m_view->indentation()
        - 2 * option.fontMetrics.height();
    const auto box = option.fontMetrics.boundingRect(
        0, 0, std::max(width, 100), 0, Qt::TextWordWrap, index.data().toString());
    return {width, box.height() + kPadding};
}

} // namespace ckptview::ui
