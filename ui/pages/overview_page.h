#pragma once

#include "core/report/finding_table.h"
#include "ui/pages/page.h"

class QBoxLayout;
class QComboBox;
class QLabel;
class QPushButton;
class QTabWidget;

namespace ckptview::ui {

class ShareBar;
class TableView;

class OverviewPage final : public Page {
    Q_OBJECT

public:
    OverviewPage();
    /// Asks for a rules file, and groups by it.
    void chooseRules();

Q_SIGNALS:
    void optionsChosen(const ckptview::SurveyOptions& options);
    void tensorChosen(ckptview::TensorId tensor);

private:
    void present(bool isNewSurvey) override;
    void showFacts();
    void showChoices();
    void chooseGrouping(int index);
    TensorId tensorOfFinding(NodeId node) const;

    FindingsPtr m_findingList;
    Job m_rulesJob;
    QBoxLayout* m_facts;
    QLabel* m_warnings;
    QComboBox* m_networks;
    QWidget* m_networkRow;
    QComboBox* m_grouping;
    ShareBar* m_roles;
    TableView* m_groups;
    TableView* m_crossCuts;
    TableView* m_dtypes;
    TableView* m_memory;
    QTabWidget* m_lower;
    QLabel* m_ties;
    QLabel* m_coverage;
    QPushButton* m_show;
    TableView* m_findings;
    TableView* m_imports;
    TableView* m_metadata;
    TableView* m_parts;
};

} // namespace ckptview::ui
