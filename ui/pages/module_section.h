#pragma once

#include "core/report/treemap.h"
#include "ui/jobs.h"

#include <QComboBox>
#include <QLabel>

#include <optional>
#include <vector>

namespace ckptview::ui {

class Segments;
class TableView;
class TreemapView;

/// Where the parameters are: a treemap and a table of the same groups, in two panels that the page places.
class ModuleSection final : public QObject {
    Q_OBJECT

public:
    explicit ModuleSection(QWidget* page);

    QWidget* picture() const { return m_picture; }
    QWidget* groups() const { return m_groups; }
    void present(const SurveyPtr& survey);
    /// Asks for a rules file, and groups by it.
    void chooseRules();

Q_SIGNALS:
    void optionsChosen(const ckptview::SurveyOptions& options);
    void tensorsChosen(const QString& title, const std::vector<ckptview::TensorId>& tensors);

private:
    struct Prepared {
        TreemapPtr byKind;
        TreemapPtr byGroup;
        Table groups;
        Table crossCuts;
        QString ties;
    };

    void show();
    void chooseGrouping(int index);
    void chooseRow(std::size_t row);

    SurveyPtr m_survey;
    Prepared m_prepared;
    /// Nothing until the user has chosen.
    std::optional<bool> m_isByKind;
    Job m_job;
    Job m_rulesJob;

    QLabel* m_caption;
    Segments* m_mode;
    TreemapView* m_treemap;
    QComboBox* m_grouping;
    TableView* m_table;
    TableView* m_crossCuts;
    QLabel* m_ties;
    QWidget* m_picture;
    QWidget* m_groups;
};

} // namespace ckptview::ui
