#pragma once

#include "core/report/finding_table.h"

#include <QLabel>

#include <optional>

namespace ckptview::ui {

class Banner;
class LinkButton;
class TableView;

/// What a check has found so far, prepared off the UI thread.
struct Checked {
    FindingsPtr findings;
    /// Absent where the findings are those of before, so that what the user has unfolded stays so.
    std::optional<Table> table;
    /// Nothing while the values are not all read and nothing is wrong so far.
    std::optional<Mark> mark;
    QString headline;
    QString coverage;
    QStringList warnings;

    static Checked of(const Survey& survey, const ScanResults& scan, const FindingsPtr& before);
};

/// The verdict, and under it the findings if there are any.
class FindingsPanel final : public QWidget {
    Q_OBJECT

public:
    FindingsPanel();

    void present(Checked checked);

Q_SIGNALS:
    void tensorChosen(ckptview::TensorId tensor);
    void coverageRequested();

private:
    TensorId tensorOfFinding(NodeId node) const;

    FindingsPtr m_findings;
    LinkButton* m_show;
    LinkButton* m_coverage;
    Banner* m_banner;
    TableView* m_table;
    QLabel* m_warnings;
    QWidget* m_details;
};

} // namespace ckptview::ui
