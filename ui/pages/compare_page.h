#pragma once

#include "core/analysis/compare/diff.h"
#include "core/report/report.h"
#include "ui/jobs.h"

#include <QWidget>

class QCheckBox;
class QLabel;
class QLineEdit;
class QPushButton;
class QTabWidget;

namespace ckptview::ui {

class Inspector;
class LineView;
class TableView;

/// A diff as the page shows it, prepared off the UI thread.
struct PreparedDiff {
    DiffPtr diff;
    Table table;
    QString verdict;
    QString notes;

    /// Keeps the outline of `earlier` if that is of the same plan.
    static PreparedDiff of(const DiffPtr& diff, const PreparedDiff& earlier);
};

class ComparePage final : public QWidget {
    Q_OBJECT

public:
    explicit ComparePage(const DiffOptions& options, const QString& mapping);

    void present(PreparedDiff prepared);
    const PreparedDiff& shown() const { return m_shown; }
    void select(const QString& name);

Q_SIGNALS:
    void optionsChosen(const ckptview::DiffOptions& options, const QString& mapping);
    void swapRequested();

private:
    QLayout* makeOptionRow(const DiffOptions& options, const QString& mapping);
    void readOptions();
    void applyStatusFilter();
    void inspect();

    PreparedDiff m_shown;
    QString m_appliedOptions;
    std::vector<std::size_t> m_curveRows;
    std::array<QPushButton*, kStatusCount> m_chips{};
    QLabel* m_verdict;
    QLabel* m_notes;
    QLineEdit* m_filter;
    QLineEdit* m_atol;
    QLineEdit* m_rtol;
    QLineEdit* m_mapping;
    QCheckBox* m_all;
    LineView* m_curve;
    TableView* m_view;
    TableView* m_settings;
    Inspector* m_inspector;
    QTabWidget* m_side;
};

} // namespace ckptview::ui
