#pragma once

#include "ui/jobs.h"
#include "ui/models/table_model.h"
#include "ui/widgets/column_layout.h"
#include "ui/widgets/row_view.h"

#include <set>

namespace ckptview::ui {

/// Shows any Table of the core. Filtering and sorting run in the background.
class TableView final : public RowView {
    Q_OBJECT

public:
    TableView();

    /// A table with the same rows and outline as before keeps the selection and the open branches.
    void setTable(Table table);
    void setFilter(const QString& words);
    void setRowFilter(std::function<bool(std::size_t row)> keeps);
    void sortBy(std::string_view key, Qt::SortOrder order);
    /// Makes the view as tall as its rows, up to this many.
    void fitToRows(int most);
    /// Wraps the first column, for sentences.
    void wrapText();

    /// For a table of many columns: the user chooses among them, and the first stays in view.
    void makeWide(const QString& name);
    /// By title, for the next table, until the user has chosen.
    void hideAtFirst(const QStringList& titles) { m_columns.hideAtFirst(titles); }
    void fillColumnMenu(QMenu& menu) { m_columns.fillMenu(menu); }
    /// Lists the rows without their outline.
    void setFlat(bool isFlat);
    /// Scrolls to the first row once pending changes are shown.
    void showTop() { m_wantsTop = true; }
    /// For rows that are links.
    void activateByClick();

    /// Opens the branches above it. Takes effect once pending changes are shown.
    void select(NodeId node);
    NodeId currentNode() const { return TableModel::nodeOf(currentIndex()); }
    std::vector<NodeId> selectedNodes() const;
    /// The rows on screen, or below a branch on screen; a few hundred at most.
    std::vector<NodeId> rowsInSight() const;
    const ArrangedTable& arranged() const { return *m_model->arranged(); }

    std::function<void(const Sink&)> csvWriter() const override;
    void scrollTo(const QModelIndex& index, ScrollHint hint = EnsureVisible) override;
    QSize sizeHint() const override;
    QSize minimumSizeHint() const override;

Q_SIGNALS:
    void currentNodeChanged(ckptview::NodeId node);
    void nodeActivated(ckptview::NodeId node);
    /// The rows in sight may be others now.
    void sightChanged();
    /// arranged() is new.
    void presented();

private:
    enum class Change : std::uint8_t { Cells, Order, Rows };

    void arrange(Change change);
    void present(const std::shared_ptr<const ArrangedTable>& next, bool keepsLayout);
    void openFirstBranches();
    void refit();
    std::vector<NodeId> nodesOnScreen() const;
    void updateGeometries() override;
    void scrollContentsBy(int dx, int dy) override;
    void drawRow(
        QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;

    void extendMenu(QMenu& menu) override;
    void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;
    void resizeEvent(QResizeEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

    TableModel* m_model;
    Table m_table;
    ArrangeOptions m_options;
    Job m_job;
    Change m_pendingChange = Change::Cells;
    std::optional<NodeId> m_wanted;
    std::set<NodeId> m_open;
    ColumnLayout m_columns{this};
    int m_mostRows = 0;
    bool m_isStale = false;
    bool m_isAdjusting = false;
    bool m_isFlat = false;
    bool m_wantsTop = false;
};

} // namespace ckptview::ui
