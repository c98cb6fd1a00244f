#pragma once

#include "core/report/arrangement.h"

#include <QAbstractItemModel>

namespace ckptview::ui {

/// A table as one view shows it. Prepared off the UI thread, and immutable afterwards.
struct ArrangedTable {
    Table table;
    Arrangement arrangement;
    /// For each of the table's columns, its longest text among a sample; nothing if it is not worth showing.
    std::vector<std::optional<std::string>> longest;

    static std::shared_ptr<const ArrangedTable> of(Table table, const ArrangeOptions& options);
};

class TableModel final : public QAbstractItemModel {
    Q_OBJECT

public:
    /// How much of its bar a Share or Change cell fills.
    static constexpr int kBarRole = Qt::UserRole;
    static constexpr int kBadgesRole = Qt::UserRole + 1;
    static constexpr int kBarColourRole = Qt::UserRole + 2;

    using QAbstractItemModel::QAbstractItemModel;

    /// With `keepsLayout`, only the cells differ from before, and the view keeps its state.
    void show(std::shared_ptr<const ArrangedTable> arranged, bool keepsLayout);
    const std::shared_ptr<const ArrangedTable>& arranged() const { return m_arranged; }
    /// Makes the largest change among these fill its bar. False if it did already.
    bool scaleBarsTo(const std::vector<NodeId>& nodes);

    static NodeId nodeOf(const QModelIndex& index)
    {
        return index.isValid() ? static_cast<NodeId>(index.internalId()) : kTopNode;
    }
    QModelIndex indexOf(NodeId node) const;

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    Qt::ItemFlags flags(const QModelIndex& index) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    std::shared_ptr<const ArrangedTable> m_arranged = std::make_shared<ArrangedTable>();
    double m_fullBar = 1;
};

} // namespace ckptview::ui
