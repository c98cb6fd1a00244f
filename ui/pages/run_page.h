#pragma once

#include "core/analysis/compare/run.h"

#include <QWidget>

class QComboBox;
class QGridLayout;
class QLabel;
class QPushButton;

namespace ckptview::ui {

class ColumnChart;
class HeatView;
class LineView;
class TableView;

class RunPage final : public QWidget {
    Q_OBJECT

public:
    RunPage();
    void present(RunPtr run);

Q_SIGNALS:
    void fileChosen(const QString& path);
    void pairChosen(const QString& a, const QString& b);

private:
    void showHeatMap();
    void showCurves();
    void connectChart(ColumnChart* chart);
    void pick(std::optional<std::size_t> point);
    void open(std::size_t point);
    void compare(std::size_t a, std::size_t b);

    RunPtr m_run;
    std::optional<std::size_t> m_picked;
    std::vector<LineView*> m_curves;
    QLabel* m_verdict;
    QLabel* m_hint;
    QPushButton* m_openGood;
    QPushButton* m_compareBad;
    QPushButton* m_compareSelected;
    QComboBox* m_measure;
    HeatView* m_heat;
    QGridLayout* m_curveGrid;
    TableView* m_table;
};

} // namespace ckptview::ui
