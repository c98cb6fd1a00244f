#include "ui/widgets/table_view.h"

#include "ui/look.h"
#include "ui/widgets/cell_delegate.h"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QMenu>
#include <QPainter>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QTimer>

#include <numeric>

namespace ckptview::ui {
namespace {

bool hasSameLayout(const ArrangedTable& a, const ArrangedTable& b)
{
    return a.table.columns.size() == b.table.columns.size() && a.table.outline == b.table.outline
        && a.table.rows == b.table.rows && a.arrangement.rowsInOrder() == b.arrangement.rowsInOrder();
}

} // namespace

TableView::TableView()
    : m_model(new TableModel(this))
{
    setModel(m_model);
    setWordWrap(false);
    setItemDelegate(new CellDelegate(this));
    setRootIsDecorated(false);
    header()->setStretchLastSection(false);
    header()->setSectionsClickable(true);
    header()->setSortIndicatorShown(true);
    header()->setSortIndicatorClearable(true);
    header()->setSortIndicator(-1, Qt::AscendingOrder);
    connect(header(), &QHeaderView::sortIndicatorChanged, this, [this](int section, Qt::SortOrder order) {
        m_options.sortColumn = section < 0 ? std::nullopt : std::optional<std::size_t>(section);
        m_options.descending = order == Qt::DescendingOrder;
        arrange(Change::Order);
    });

    connect(this, &QTreeView::activated, this,
        [this](const QModelIndex& index) { Q_EMIT nodeActivated(TableModel::nodeOf(index)); });
    connect(verticalScrollBar(), &QScrollBar::valueChanged, this, &TableView::sightChanged);
    connect(this, &QTreeView::collapsed, this, [this](const QModelIndex& index) {
        m_open.erase(TableModel::nodeOf(index));
        refit();
    });
    connect(this, &QTreeView::expanded, this, [this](const QModelIndex& index) {
        m_open.insert(TableModel::nodeOf(index));
        if (!m_isAdjusting) {
            refit();
            Q_EMIT sightChanged();
        }
    });
}

void TableView::setTable(Table table)
{
    const bool hasSameRows = table.rows == m_table.rows && table.outline == m_table.outline;
    releaseInBackground(std::make_shared<Table>(std::exchange(m_table, std::move(table))));
    if (accessibleName().isEmpty()) {
        setAccessibleName(qs(m_table.title));
    }
    if (objectName().isEmpty()) {
        setObjectName(qs(m_table.name));
    }
    arrange(hasSameRows ? Change::Cells : Change::Rows);
}

void TableView::setFilter(const QString& words)
{
    m_options.filter = words.toStdString();
    arrange(Change::Rows);
}

void TableView::setRowFilter(std::function<bool(std::size_t)> keeps)
{
    const bool wasFiltered = std::exchange(m_options.keeps, std::move(keeps)) != nullptr;
    if (wasFiltered || m_options.keeps) {
        arrange(Change::Rows);
    }
}

void TableView::sortBy(std::string_view key, Qt::SortOrder order)
{
    const auto found = std::ranges::find(m_table.columns, key, &Column::key);
    header()->setSortIndicator(key.empty() || found == m_table.columns.end()
            ? -1
            : static_cast<int>(found - m_table.columns.begin()),
        order);
}

void TableView::fitToRows(int most)
{
    m_mostRows = most;
    setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Maximum);
}

/// Follows a change in which rows are unfolded.
void TableView::refit()
{

    viewport()->update();
    header()->viewport()->update();
    if (m_mostRows > 0) {
        updateGeometry();
    }
}

void TableView::wrapText()
{
    setWordWrap(true);
    setUniformRowHeights(false);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
}

void TableView::arrange(Change change)
{
    // New cells must not keep restarting a sort that takes longer than they take to arrive.
    const bool mayWait = change == Change::Cells && m_job.isRunning();
    m_pendingChange = std::max(m_pendingChange, change);
    m_isStale = mayWait;
    if (mayWait) {
        return;
    }
    m_job.start(
        [table = m_table, options = m_options, shown = m_model->arranged(), isFlat = m_isFlat]() mutable {
            if (isFlat) {
                table.outline = nullptr;
            }
            auto next = ArrangedTable::of(table, options);
            return std::pair(next, hasSameLayout(*next, *shown));
        },
        [this](const auto& result) {
            present(result.first, result.second);
            if (m_isStale) {
                arrange(Change::Cells);
            }
        });
}

void TableView::present(const std::shared_ptr<const ArrangedTable>& next, bool keepsLayout)
{
    const auto change = std::exchange(m_pendingChange, Change::Cells);
    const auto before = currentNode();
    const bool sameTable = next->table.rows == arranged().table.rows
        && next->table.columns.size() == arranged().table.columns.size();
    // Rows keep their numbers from one outline to another; branches do not.
    const auto kept =
        sameTable && (before < next->table.rows || next->table.outline == arranged().table.outline)
        ? before
        : kTopNode;
    const int scrolled = verticalScrollBar()->value();
    {
        const QScopedValueRollback adjusting(m_isAdjusting, true);
        m_model->show(next, keepsLayout);
        if (!keepsLayout) {
            setRootIsDecorated(next->table.nodes() > next->table.rows);
            if (change == Change::Rows) {
                openFirstBranches();
            }
            for (const auto node : std::set(m_open)) {
                expand(m_model->indexOf(node));
            }
        }
        header()->setHidden(next->table.rows == 0 || wordWrap());
        m_columns.measure(next, sameTable && change != Change::Rows);
        if (wordWrap()) {
            scheduleDelayedItemsLayout();
        }
        if (const auto index = m_model->indexOf(kept); !keepsLayout && index.isValid()) {
            setCurrentIndex(index);
        }
        if (!keepsLayout) {
            executeDelayedItemsLayout();
            if (change != Change::Rows) {
                verticalScrollBar()->setValue(change == Change::Cells ? scrolled : 0);
            }
        }
    }
    refit();
    if (std::exchange(m_wantsTop, false)) {
        scrollToTop();
    }
    if (const auto wanted = std::exchange(m_wanted, std::nullopt)) {
        select(*wanted);
    } else if (currentNode() != before || (!keepsLayout && !sameTable)) {
        Q_EMIT currentNodeChanged(currentNode());
    }
    if (!keepsLayout) {
        Q_EMIT sightChanged();
    }
    Q_EMIT presented();
}

/// Opens branches from the top, level by level, for as long as they about fill the view.
void TableView::openFirstBranches()
{
    m_open.clear();
    const auto& table = arranged().table;
    const auto& arrangement = arranged().arrangement;
    if (!table.outline || wordWrap()) {
        return;
    }
    const bool isFiltered = arrangement.keptRows() < table.rows;
    const std::size_t room = isFiltered ? 600 : 36;
    const auto top = arrangement.childrenOf(kTopNode);
    std::size_t shown = top.size();
    for (std::vector<NodeId> level(top.begin(), top.end()); !level.empty();) {
        std::vector<NodeId> next;
        std::size_t below = 0;
        for (const auto node : level) {
            below += table.outline->isFold(node) ? 0 : arrangement.childrenOf(node).size();
        }
        // Of a level that does not fit whole, only the first branch of a few is opened.
        const bool fits = shown + below <= room;
        for (const auto node : level) {
            const auto children = arrangement.childrenOf(node);
            if (children.empty() || table.outline->isFold(node)
                || (!fits && (shown > room / 2 || !next.empty()))) {
                continue;
            }
            m_open.insert(node);
            next.insert(next.end(), children.begin(), children.end());
        }
        shown += next.size();
        level = std::move(next);
    }
}

void TableView::makeWide(const QString& name)
{
    m_columns.makeWide(name);
    header()->setContextMenuPolicy(Qt::CustomContextMenu);
    connect(header(), &QWidget::customContextMenuRequested, this, [this](QPoint point) {
        QMenu menu(this);
        fillColumnMenu(menu);
        menu.exec(header()->mapToGlobal(point));
    });
}

void TableView::setFlat(bool isFlat)
{
    if (std::exchange(m_isFlat, isFlat) != isFlat) {
        arrange(Change::Rows);
    }
}

void TableView::activateByClick()
{
    viewport()->setCursor(Qt::PointingHandCursor);
    connect(this, &QTreeView::clicked, this,
        [this](const QModelIndex& index) { Q_EMIT nodeActivated(TableModel::nodeOf(index)); });
}

// A wide view's scroll bar counts columns, and Qt's own code would take its value for pixels.
void TableView::updateGeometries()
{
    const QSignalBlocker blocker(m_columns.isWide() ? horizontalScrollBar() : nullptr);
    RowView::updateGeometries();
    m_columns.setUpScrollBar();
}

void TableView::scrollTo(const QModelIndex& index, ScrollHint hint)
{
    const QSignalBlocker blocker(m_columns.isWide() ? horizontalScrollBar() : nullptr);
    RowView::scrollTo(index, hint);
    m_columns.setUpScrollBar();
}

void TableView::scrollContentsBy(int dx, int dy)
{
    if (m_columns.isWide() && dy == 0) {
        m_columns.scrollTo(horizontalScrollBar()->value());
    } else {
        RowView::scrollContentsBy(m_columns.isWide() ? 0 : dx, dy);
    }
}

void TableView::drawRow(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const
{
    RowView::drawRow(painter, option, index);
    if (!wordWrap()) {
        painter->fillRect(0, option.rect.bottom(), viewport()->width(), 1, colours().grid);
    }
}

void TableView::select(NodeId node)
{
    if (m_job.isRunning() || m_table.columns.empty()) {
        m_wanted = node;
    } else if (const auto index = m_model->indexOf(node); index.isValid()) {
        for (auto above = index.parent(); above.isValid(); above = above.parent()) {
            expand(above);
        }
        setCurrentIndex(index);
        scrollTo(index, PositionAtCenter);
    }
}

std::vector<NodeId> TableView::selectedNodes() const
{
    std::vector<NodeId> nodes;
    for (const auto& index : selectionModel()->selectedRows()) {
        nodes.push_back(TableModel::nodeOf(index));
    }
    return nodes;
}

std::vector<NodeId> TableView::nodesOnScreen() const
{
    std::vector<NodeId> nodes;
    for (auto index = indexAt({0, 0}); index.isValid() && visualRect(index).top() < viewport()->height();
        index = indexBelow(index)) {
        nodes.push_back(TableModel::nodeOf(index));
    }
    return nodes;
}

std::vector<NodeId> TableView::rowsInSight() const
{
    constexpr std::size_t kMostRows = 500;
    auto nodes = nodesOnScreen();
    std::vector<NodeId> rows;
    for (std::size_t i = 0; i < nodes.size() && rows.size() < kMostRows; ++i) {
        const auto children = arranged().arrangement.childrenOf(nodes[i]);
        if (nodes[i] < arranged().table.rows) {
            rows.push_back(nodes[i]);
        } else if (nodes.size() < 4 * kMostRows) {
            nodes.insert(nodes.end(), children.begin(),
                children.begin() + static_cast<std::ptrdiff_t>(std::min(children.size(), kMostRows)));
        }
    }
    return rows;
}

std::function<void(const Sink&)> TableView::csvWriter() const
{
    return [shown = m_model->arranged()](const Sink& sink) {
        writeCsv(withRows(shown->table, shown->arrangement.rowsInOrder()), sink);
    };
}

QSize TableView::sizeHint() const
{
    if (m_mostRows == 0) {
        return RowView::sizeHint();
    }
    const int plain = fontMetrics().height() + RowDelegate::kPadding;
    int height = 0;
    for (auto index = m_model->index(0, 0); index.isValid() && height < m_mostRows * plain;
        index = indexBelow(index)) {
        height += wordWrap() ? sizeHintForIndex(index).height() : plain;
    }
    return {RowView::sizeHint().width(),
        std::clamp(height, plain, m_mostRows * plain)
            + (header()->isHidden() ? 0 : header()->sizeHint().height()) + 2 * frameWidth() + 1};
}

QSize TableView::minimumSizeHint() const
{
    return m_mostRows > 0 ? QSize(RowView::minimumSizeHint().width(), sizeHint().height())
                          : RowView::minimumSizeHint();
}

void TableView::extendMenu(QMenu& menu)
{
    if (const auto node = currentNode(); node < arranged().table.rows) {
        menu.addAction("Copy &name", this, [text = qs(arranged().table.columns.front().cell(node).text())] {
            QApplication::clipboard()->setText(text);
        });
    }
    if (m_columns.isWide()) {
        fillColumnMenu(*menu.addMenu("Co&lumns"));
    }
    auto* sorting = menu.addMenu("&Sort by");
    sorting->addAction("Original order", this, [this] { sortBy("", Qt::AscendingOrder); });
    for (int column = 0; column < m_model->columnCount(); ++column) {
        if (isColumnHidden(column)) {
            continue;
        }
        const bool isDescending = header()->sortIndicatorSection() == column
            ? header()->sortIndicatorOrder() == Qt::AscendingOrder
            : arranged().table.columns[static_cast<std::size_t>(column)].unit != Unit::Text;
        sorting->addAction(
            withoutMnemonics(m_model->headerData(column, Qt::Horizontal, Qt::DisplayRole).toString()), this,
            [this, column, isDescending] {
                header()->setSortIndicator(column, isDescending ? Qt::DescendingOrder : Qt::AscendingOrder);
            });
    }
    if (!rootIsDecorated()) {
        return;
    }
    constexpr std::size_t kMostExpandedNodes = 30'000;
    menu.addAction("Expand &all", this, &QTreeView::expandAll)
        ->setEnabled(arranged().arrangement.keptRows() < kMostExpandedNodes);
    menu.addAction("C&ollapse all", this, &QTreeView::collapseAll);
}

void TableView::currentChanged(const QModelIndex& current, const QModelIndex& previous)
{
    RowView::currentChanged(current, previous);
    if (!m_isAdjusting && TableModel::nodeOf(current) != TableModel::nodeOf(previous)) {
        Q_EMIT currentNodeChanged(TableModel::nodeOf(current));
    }
}

void TableView::resizeEvent(QResizeEvent* event)
{
    RowView::resizeEvent(event);
    const int before = columnWidth(0);
    m_columns.fit();
    if (wordWrap() && columnWidth(0) != before) {
        scheduleDelayedItemsLayout();
        updateGeometry();
    }
}

void TableView::paintEvent(QPaintEvent* event)
{
    if (m_model->scaleBarsTo(nodesOnScreen())) {
        // A scroll repaints only the rows that it uncovers.
        QTimer::singleShot(0, viewport(), qOverload<>(&QWidget::update));
    }
    RowView::paintEvent(event);
    if (m_model->rowCount() > 0) {
        return;
    }
    const auto& table = arranged().table;
    QPainter painter(viewport());
    painter.setPen(colours().faint);
    painter.drawText(viewport()->rect().adjusted(8, 0, -8, 0), Qt::AlignCenter | Qt::TextWordWrap,
        table.columns.empty() ? "Working…"
            : table.rows > 0  ? "No row matches the filter."
                              : qs(table.emptyText));
}

} // namespace ckptview::ui
