#pragma once

#include "core/model/checkpoint.h"

#include <QAbstractItemModel>

#include <map>

namespace ckptview::ui {

/// The file's value tree as saved. It is made as it is opened, so sharing and cycles cost nothing.
class ContentsModel final : public QAbstractItemModel {
    Q_OBJECT

public:
    ContentsModel(CheckpointPtr checkpoint, QObject* parent);

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& /*parent*/ = {}) const override { return 3; }
    Qt::ItemFlags flags(const QModelIndex& index) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    /// An index points at the Branch that holds it. A long container is split into ranges, so that
    /// no branch has more rows than a view lays out at once.
    struct Branch {
        Branch* parent = nullptr;
        int row = 0;
        Value value;
        std::size_t first = 0;
        std::size_t count = 0;
        std::map<int, std::unique_ptr<Branch>> children;

        std::size_t itemsInRow() const;
    };

    /// What lies below `row` of `holder`, without recording it.
    static Branch describe(Branch& holder, int row);
    static bool isCycle(const Branch& holder, Value value);
    Branch* branchAt(const QModelIndex& index) const;

    CheckpointPtr m_checkpoint;
    std::unique_ptr<Branch> m_top;
};

} // namespace ckptview::ui
