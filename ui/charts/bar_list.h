#pragma once

#include "ui/charts/chart.h"

#include <functional>
#include <vector>

namespace ckptview::ui {

/// A few sizes, each as its name and its figure over a bar.
class BarList final : public Chart {
    Q_OBJECT

public:
    /// With `areRowsLinks`, a click or Enter chooses a row.
    explicit BarList(bool areRowsLinks);

    /// Shows the table's first column and its "bytes". A "share" of the values fills the bar; else the
    /// largest size does.
    void setTable(Table table);
    const Table& table() const { return m_table; }
    std::function<void(const Sink&)> csvWriter() const override;

Q_SIGNALS:
    void rowChosen(std::size_t row);

private:
    /// Rows that have a "basis" grow into spare room, and then show it.
    double rowHeight() const;
    std::size_t rowAt(QPointF point) const;
    void draw(QPainter& painter) override;
    QString describe(QPointF point) const override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

    Table m_table;
    std::vector<Datum> m_rows;
    std::size_t m_cursor = 0;
    bool m_areRowsLinks;
};

} // namespace ckptview::ui
