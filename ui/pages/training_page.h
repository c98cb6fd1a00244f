#pragma once

#include "core/analysis/schedule.h"
#include "core/report/table.h"
#include "ui/pages/page.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QPushButton>
#include <QTabWidget>

#include <array>
#include <cstdint>
#include <vector>

namespace ckptview::ui {

class CurveBoard;
class CurveView;
class FigureRow;
class TableView;
class UpdateSection;

/// Where training stood: its figures, the schedule, the optimizer's settings and updates, and the saved
/// state.
class TrainingPage final : public Page {
    Q_OBJECT

public:
    TrainingPage();

Q_SIGNALS:
    void tensorChosen(ckptview::TensorId tensor);

private:
    struct Prepared;
    /// The tabs at the foot, in their order. All but the last are tables.
    enum Detail : std::uint8_t { Parameters, Updates, AllSettings, SchedulerState, Scaler, Numbers, Curves };

    void present(bool isNewSurvey) override;
    void adopt(Prepared prepared);
    void showSchedule();
    void foldDefaults();
    void showDetail(Detail detail, Table table);

    std::vector<Schedule> m_schedules;
    std::size_t m_settings = 0;
    std::size_t m_defaults = 0;
    FigureRow* m_figures;
    QLabel* m_remarks;
    CurveView* m_chart;
    QLabel* m_basis;
    QComboBox* m_scheduler;
    QLabel* m_kind;
    QPushButton* m_unfold;
    TableView* m_groups;
    TableView* m_shared;
    QLabel* m_names;
    UpdateSection* m_updates;
    CurveBoard* m_curves;
    QTabWidget* m_details;
    std::array<TableView*, Curves> m_views{};
    QBoxLayout* m_settingsBox;
    QWidget* m_groupsPanel;
    QLabel* m_groupsTitle;
    QLabel* m_sharedTitle;
    QWidget* m_schedulePanel;
    QWidget* m_optimizerPanel;
    QWidget* m_middle;
    QWidget* m_body;
    QWidget* m_empty;
};

} // namespace ckptview::ui
