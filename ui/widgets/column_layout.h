#pragma once

#include "ui/models/table_model.h"

#include <QMenu>
#include <QTreeView>
#include <QVariantMap>

#include <memory>
#include <vector>

namespace ckptview::ui {

/// The titles of the columns that the user has hidden, by the name of the table.
QVariantMap& hiddenColumns();

/// The widths of a view's columns, which of them are shown, and how far they are scrolled.
class ColumnLayout {
public:
    explicit ColumnLayout(QTreeView* view);

    /// Lets the user choose columns, and keeps the first in view: the others scroll under it one by one.
    void makeWide(QString name);
    void hideAtFirst(QStringList titles) { m_hiddenAtFirst = std::move(titles); }
    bool isWide() const { return !m_name.isEmpty(); }

    void measure(std::shared_ptr<const ArrangedTable> arranged, bool onlyWiden);
    void fit();
    void scrollTo(int skipped);
    /// Gives the scroll bar the columns for its range.
    void setUpScrollBar() const;
    /// A check box for each column.
    void fillMenu(QMenu& menu);

private:
    QStringList hidden() const { return hiddenColumns().value(m_name, m_hiddenAtFirst).toStringList(); }
    void apply();

    QTreeView* m_view;
    std::shared_ptr<const ArrangedTable> m_arranged;
    QString m_name;
    QStringList m_hiddenAtFirst;
    /// What the cells need, and what they get; 0 for a hidden column.
    std::vector<int> m_needed;
    std::vector<int> m_widths;
    int m_skipped = 0;
    int m_mostSkipped = 0;
    bool m_isApplying = false;
    bool m_isSizedByUser = false;
};

} // namespace ckptview::ui
