#pragma once

#include "core/analysis/runs/run_set.h"
#include "core/report/report.h"
#include "ui/jobs.h"

#include <QComboBox>
#include <QLabel>
#include <QPushButton>
#include <QTabWidget>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ckptview::ui {

class Banner;
class CurveBoard;
class TableView;

/// What a page of runs shows, made off the UI thread.
struct PreparedRuns {
    RunSetPtr set;
    std::vector<CurveChart> charts;
    /// The checkpoints of one run, or else the runs.
    Table main;
    Table events;
    Table settings;
    Table logs;
    /// The metrics that a best checkpoint can be chosen by.
    std::vector<std::string> goals;

    static PreparedRuns of(std::vector<RunPtr> runs, const std::optional<Goal>& goal, bool isSeveral);
};

/// What the pages of one run and of several share: the verdict, the curves, and the tabs of findings,
/// settings and logs.
class TimelinePage : public QWidget {
    Q_OBJECT

public:
    void present(PreparedRuns prepared);
    /// Builds the report of what is shown now, on any thread.
    virtual std::function<Report()> reporter() const = 0;

Q_SIGNALS:
    void fileChosen(const QString& path);
    void runChosen(const QString& path);
    /// `tensor` is the one to select there, or "".
    void pairChosen(const QString& a, const QString& b, const QString& tensor);
    /// "NAME:min" or "NAME:max"; "" for the usual choice.
    void goalChosen(const QString& goal);

protected:
    TimelinePage();
    /// Lays the page out, with `lower` under the curves.
    void build(QWidget* lower);
    /// After the shared parts have taken the new runs.
    virtual void presentOwn(const RunSetPtr& before) = 0;

    const RunSetPtr& set() const { return m_set; }
    void open(std::size_t run, std::size_t point);
    /// The second of two picks compares them.
    void pick(std::size_t run, std::size_t point);
    virtual void showPicked(std::optional<std::size_t> /*point*/) { }

    CurveBoard* board() const { return m_board; }
    TableView* mainTable() const { return m_main; }
    QWidget* goalChooser() const { return m_goalRow; }

private:
    void showVerdict();
    void showGoals(const std::vector<std::string>& goals);

    RunSetPtr m_set;
    /// The run that the banner speaks of.
    std::size_t m_worst = 0;
    QString m_picked;
    QPushButton* m_openGood;
    QPushButton* m_compareBad;
    Banner* m_banner;
    QLabel* m_headline;
    CurveBoard* m_board;
    QComboBox* m_goal;
    QWidget* m_goalRow;
    QTabWidget* m_tabs;
    TableView* m_main;
    TableView* m_events;
    TableView* m_settings;
    TableView* m_logs;
};

} // namespace ckptview::ui
