#include "ui/models/table_model.h"

#include "ui/jobs.h"
#include "ui/look.h"

#include <QApplication>
#include <QPainter>
#include <fmt/format.h>

namespace ckptview::ui {
namespace {

std::string shownText(const Table& table, std::size_t column, NodeId node)
{
    return column == 0 && table.outline ? table.outline->labelOf(node) : table.columns[column].textAt(node);
}

QIcon paintedIcon(const std::function<void(QPainter&, const QRectF&)>& paint)
{
    const int side = px(kIconSize + 2);
    QPixmap pixmap(2 * side, 2 * side);
    pixmap.setDevicePixelRatio(2);
    pixmap.fill(Qt::transparent);
    QPainter painter(&pixmap);
    painter.setRenderHint(QPainter::Antialiasing);
    paint(painter, QRectF(0, 0, side, side));
    painter.end();
    QIcon icon(pixmap);
    icon.addPixmap(pixmap, QIcon::Selected);
    return icon;
}

QVariant decorationOf(const Table& table, std::size_t section, NodeId node)
{
    const auto& column = table.columns[section];
    if (column.mark) {
        return statusIcon(column.mark(node));
    }
    if (column.sign && !column.sign(node).symbol.empty()) {
        return paintedIcon([sign = column.sign(node)](QPainter& painter, const QRectF& box) {
            painter.setFont(fontOf(Type::Strong));
            painter.setPen(colours().toneOf(sign.hue).ink);
            painter.drawText(box, Qt::AlignRight | Qt::AlignVCenter, qs(sign.symbol));
        });
    }
    if (section == 0 && table.style) {
        return paintedIcon(
            [&](QPainter& painter, const QRectF& box) { paintSwatch(painter, box, table.style(node)); });
    }
    if (section == 0 && table.colour) {
        return paintedIcon([&](QPainter& painter, const QRectF& box) {
            painter.setPen(Qt::NoPen);
            painter.setBrush(colours().seriesAt(table.colour(node)));
            painter.drawRoundedRect(box.adjusted(px(3), px(3), -px(3), -px(3)), 2, 2);
        });
    }
    return section == 0 && table.mark && table.mark(node) != Mark::None ? markIcon(table.mark(node))
                                                                        : QVariant();
}

int alignmentOf(const Column& column)
{
    return static_cast<int>(Qt::AlignVCenter | (column.unit == Unit::Text ? Qt::AlignLeft : Qt::AlignRight));
}

} // namespace

std::shared_ptr<const ArrangedTable> ArrangedTable::of(Table table, const ArrangeOptions& options)
{
    constexpr std::size_t kSampledNodes = 400;
    const auto arranged = std::make_shared<ArrangedTable>();
    const auto kept = rowsPassing(table, options);
    if (!kept.empty() && table.restricted) {
        auto narrowed = table.restricted(kept);
        narrowed.order = table.order;
        narrowed.outline = table.outline;
        table = std::move(narrowed);
    }
    arranged->arrangement = Arrangement(table,
        {{}, [&](std::size_t row) { return kept.empty() || kept[row]; }, options.sortColumn,
            options.descending});
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
        const auto& column = table.columns[index];
        auto& longest = arranged->longest.emplace_back();

        if (column.shown == Shown::Nowhere) {
            continue;
        }
        const auto consider = [&](std::size_t node) {
            auto text = column.badges ? column.badgedTextAt(node)
                                      : shownText(table, index, static_cast<NodeId>(node));
            text += column.mark || column.sign || (index == 0 && (table.style || table.colour) && !table.mark)
                ? "nnn"
                : "";
            // Three characters are about one level of indentation.
            for (auto each = static_cast<NodeId>(node); index == 0 && table.outline && each != kTopNode;
                each = table.outline->parentOf(each)) {
                text += "nnn";
            }
            if (!text.empty() && (!longest || text.size() > longest->size())) {
                longest = std::move(text);
            }
        };
        for (std::size_t node = 0; node < table.nodes(); node += 1 + table.nodes() / kSampledNodes) {
            consider(node);
        }
        // A clipped count would mislead, and the largest is at the top of a tree or anywhere in a list.
        if (const auto top = arranged->arrangement.childrenOf(kTopNode);
            column.unit == Unit::Count && !top.empty()) {
            consider(std::ranges::max(top, {}, [&](NodeId node) { return column.cell(node).number(); }));
        }
        for (std::size_t node = 0; node < table.nodes() && !longest; ++node) {
            consider(node);
        }
        if (index == 0 && !longest) {
            longest = "";
        }
    }
    arranged->table = std::move(table);
    return arranged;
}

void TableModel::show(std::shared_ptr<const ArrangedTable> arranged, bool keepsLayout)
{
    if (!keepsLayout) {
        beginResetModel();
    }
    releaseInBackground(std::exchange(m_arranged, std::move(arranged)));
    // A dataChanged over 200,000 rows makes the view visit each; the view repaints itself instead.
    if (!keepsLayout) {
        endResetModel();
    }
}

bool TableModel::scaleBarsTo(const std::vector<NodeId>& nodes)
{
    const auto& columns = m_arranged->table.columns;
    const auto column = std::ranges::find(columns, Unit::Change, &Column::unit);
    double largest = 0;
    for (const auto node : nodes) {
        const double change = column == columns.end() ? 0 : column->cell(node).number().value_or(0);
        largest = std::isfinite(change) ? std::max(largest, change) : largest;
    }
    return largest > 0 && std::exchange(m_fullBar, largest) != largest;
}

QModelIndex TableModel::indexOf(NodeId node) const
{
    const auto position = m_arranged->arrangement.positionOf(node);
    return position == kTopNode ? QModelIndex() : createIndex(static_cast<int>(position), 0, node);
}

QModelIndex TableModel::index(int row, int column, const QModelIndex& parent) const
{
    if (row < 0 || column < 0 || row >= rowCount(parent) || column >= columnCount()) {
        return {};
    }
    return createIndex(
        row, column, m_arranged->arrangement.childrenOf(nodeOf(parent))[static_cast<std::size_t>(row)]);
}

QModelIndex TableModel::parent(const QModelIndex& child) const
{
    const auto& outline = m_arranged->table.outline;
    return child.isValid() && outline ? indexOf(outline->parentOf(nodeOf(child))) : QModelIndex();
}

int TableModel::rowCount(const QModelIndex& parent) const
{
    return parent.column() > 0 ? 0
                               : static_cast<int>(m_arranged->arrangement.childrenOf(nodeOf(parent)).size());
}

int TableModel::columnCount(const QModelIndex& /*parent*/) const
{
    return static_cast<int>(m_arranged->table.columns.size());
}

Qt::ItemFlags TableModel::flags(const QModelIndex& index) const
{
    if (!index.isValid()) {
        return Qt::NoItemFlags;
    }
    // Without this flag on the leaves, expanding a large branch takes a minute.
    return Qt::ItemIsEnabled | Qt::ItemIsSelectable
        | (nodeOf(index) < m_arranged->table.rows ? Qt::ItemNeverHasChildren : Qt::NoItemFlags);
}

QVariant TableModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid()) {
        return {};
    }
    const auto& table = m_arranged->table;
    const auto section = static_cast<std::size_t>(index.column());
    const auto& column = table.columns[section];
    const auto node = nodeOf(index);
    switch (role) {
    case Qt::DisplayRole: return oneLine(shownText(table, section, node));
    case Qt::TextAlignmentRole: return alignmentOf(column);
    case kBadgesRole: {
        QStringList badges;
        for (const auto& badge : column.badges ? column.badges(node) : std::vector<std::string>()) {
            badges << oneLine(badge);
        }
        return badges;
    }
    case Qt::DecorationRole: return decorationOf(table, section, node);
    case kBarColourRole: return table.colour ? colours().seriesAt(table.colour(node)) : QVariant();
    case Qt::ForegroundRole:
        // The usual status would colour the whole column, so its sign alone has the colour.
        if (column.sign && column.sign(node).hue != Hue::SideA) {
            return colours().toneOf(column.sign(node).hue).ink;
        }
        return section > 0 && column.cell(node).isBlank() ? colours().faint : QVariant();
    case Qt::ToolTipRole: {
        const auto value = column.cell(node);
        const auto own = column.tooltip ? column.tooltip(node) : "";
        const auto exact = value == Datum(Blank::Pending)  ? "Not read yet"
            : value.isBlank() || column.unit == Unit::Text ? shownText(table, section, node)
            : column.unit == Unit::Bytes                   ? cellText(value, Unit::Count) + " bytes"
                                                           : value.text();
        return asTooltip(oneLine(own.empty() ? exact : own));
    }
    case kBarRole:
        return column.unit == Unit::Share || column.unit == Unit::Change
            ? barFraction(column.cell(node).number().value_or(0), column.unit == Unit::Share ? 1 : m_fullBar)
            : QVariant();
    default: return {};
    }
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    if (orientation != Qt::Horizontal || section < 0 || section >= columnCount()) {
        return {};
    }
    const auto& column = m_arranged->table.columns[static_cast<std::size_t>(section)];
    switch (role) {
    case Qt::DisplayRole: return oneLine(column.title);

    case Qt::TextAlignmentRole: return alignmentOf(column);
    case Qt::InitialSortOrderRole:
        return column.unit == Unit::Text ? Qt::AscendingOrder : Qt::DescendingOrder;
    case Qt::ToolTipRole:
        return column.unit == Unit::Change
            ? qs(fmt::format("The bars run from 0 to {:.3g}, the largest change in view", m_fullBar))
            : QVariant();
    default: return {};
    }
}

} // namespace ckptview::ui
