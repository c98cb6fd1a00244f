#include "ui/models/contents_model.h"

#include "core/io/checked.h"
#include "core/io/text.h"
#include "core/report/contents.h"
#include "ui/look.h"

namespace ckptview::ui {

ContentsModel::ContentsModel(CheckpointPtr checkpoint, QObject* parent)
    : QAbstractItemModel(parent)
    , m_checkpoint(std::move(checkpoint))
    , m_top(std::make_unique<Branch>())
{
    m_top->value = m_checkpoint->root();
    m_top->count = rawChildCount(m_top->value);
}

std::size_t ContentsModel::Branch::itemsInRow() const
{
    constexpr std::size_t kMostRows = 10'000;
    return count > kMostRows ? kMostRows : 1;
}

bool ContentsModel::isCycle(const Branch& holder, Value value)
{
    for (const auto* branch = &holder; branch != nullptr; branch = branch->parent) {
        if (branch->value.id() == value.id()) {
            return true;
        }
    }
    return false;
}

ContentsModel::Branch ContentsModel::describe(Branch& holder, int row)
{
    const auto step = holder.itemsInRow();
    const auto offset = static_cast<std::size_t>(row) * step;
    // A file that is one bare value has that value as its only row.
    if (holder.count == 0) {
        return {&holder, row, holder.value};
    }
    if (step > 1) {
        return {&holder, row, holder.value, holder.first + offset, std::min(step, holder.count - offset)};
    }
    const auto value = rawChild(holder.value, holder.first + offset).value;
    return {&holder, row, value, 0, isCycle(holder, value) ? 0 : rawChildCount(value)};
}

ContentsModel::Branch* ContentsModel::branchAt(const QModelIndex& index) const
{
    if (!index.isValid()) {
        return m_top.get();
    }
    auto& holder = *static_cast<Branch*>(index.internalPointer());
    auto& branch = holder.children[index.row()];
    if (!branch) {
        branch = std::make_unique<Branch>(describe(holder, index.row()));
    }
    return branch.get();
}

QModelIndex ContentsModel::index(int row, int column, const QModelIndex& parent) const
{
    return hasIndex(row, column, parent) ? createIndex(row, column, branchAt(parent)) : QModelIndex();
}

QModelIndex ContentsModel::parent(const QModelIndex& child) const
{
    const auto* holder = static_cast<const Branch*>(child.internalPointer());
    return holder == nullptr || holder->parent == nullptr ? QModelIndex()
                                                          : createIndex(holder->row, 0, holder->parent);
}

int ContentsModel::rowCount(const QModelIndex& parent) const
{
    if (parent.column() > 0) {
        return 0;
    }
    const auto* branch = branchAt(parent);
    return std::max(
        static_cast<int>(ceilDivide(branch->count, branch->itemsInRow())), parent.isValid() ? 0 : 1);
}

Qt::ItemFlags ContentsModel::flags(const QModelIndex& index) const
{
    if (!index.isValid()) {
        return Qt::NoItemFlags;
    }
    return Qt::ItemIsEnabled | Qt::ItemIsSelectable
        | (describe(*static_cast<Branch*>(index.internalPointer()), index.row()).count == 0
                ? Qt::ItemNeverHasChildren
                : Qt::NoItemFlags);
}

QVariant ContentsModel::data(const QModelIndex& index, int role) const
{
    if (!index.isValid() || (role != Qt::DisplayRole && role != Qt::ToolTipRole)) {
        return {};
    }
    auto& holder = *static_cast<Branch*>(index.internalPointer());
    const auto branch = describe(holder, index.row());
    std::string text;
    if (holder.itemsInRow() > 1) {
        text = index.column() == 0
            ? withCommas(branch.first) + " to " + withCommas(branch.first + branch.count - 1)
            : index.column() == 2 ? counted(branch.count, "item")
                                  : "";
    } else if (index.column() == 0) {
        text = holder.count == 0
            ? "(the file itself)"
            : rawChild(holder.value, holder.first + static_cast<std::size_t>(index.row())).key;
    } else if (index.column() == 1) {
        text = rawTypeOf(branch.value);
    } else {
        text = holder.count > 0 && isCycle(holder, branch.value) ? "the container above, again"
                                                                 : rawSummaryOf(branch.value).text();
    }
    return role == Qt::DisplayRole ? oneLine(text) : asTooltip(oneLine(text));
}

QVariant ContentsModel::headerData(int section, Qt::Orientation orientation, int role) const
{
    return orientation == Qt::Horizontal && role == Qt::DisplayRole
        ? QStringList{"Key", "Type", "Value"}.value(section)
        : QVariant();
}

} // namespace ckptview::ui
