#pragma once

#include "ui/charts/chart.h"

namespace ckptview::ui {

/// Bytes by role, as one stacked bar over its legend.
class ShareBar final : public Chart {
    Q_OBJECT

public:
    ShareBar();
    /// Takes the table that roleTable() makes.
    void setTable(Table table);
    std::function<void(const Sink&)> csvWriter() const override;

Q_SIGNALS:
    void roleChosen(const QString& role);

private:
    std::optional<std::size_t> rowAt(QPointF point) const;
    void mousePressEvent(QMouseEvent* event) override;
    void draw(QPainter& painter) override;
    QString describe(QPointF point) const override;

    Table m_table;
    QStringList m_legend;
    std::vector<double> m_shares;
    /// A role keeps its colour from file to file.
    std::vector<std::size_t> m_colours;
};

} // namespace ckptview::ui
