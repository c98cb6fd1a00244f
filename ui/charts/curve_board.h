#pragma once

#include "ui/charts/curve_view.h"

#include <QCheckBox>
#include <QGridLayout>
#include <QLabel>
#include <QMenu>
#include <QPushButton>
#include <QSlider>

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace ckptview::ui {

class TableView;

/// Charts that share a zoom, a crosshair and their smoothing, with a choice of which are shown and the
/// values at the crosshair beside them.
class CurveBoard final : public QWidget {
    Q_OBJECT

public:
    /// `heading` stands at the left of the controls.
    explicit CurveBoard(QWidget* heading);

    void setCharts(std::vector<CurveChart> charts);
    void setChosenRuns(std::vector<std::size_t> runs);
    /// The charts alone, under a key to their runs, at twice the size.
    QImage picture() const;
    void savePicture();

Q_SIGNALS:
    void dotActivated(std::size_t run, std::size_t point);
    void dotPicked(std::size_t run, std::size_t point);

private:
    std::vector<const CurveChart*> shownCharts() const;
    std::set<std::string> shownTitles() const;
    void showCharts();
    void listMetrics();
    void shareLook();
    void showReadout();
    CurveView* newView();

    std::vector<CurveChart> m_charts;
    /// Nothing until the user has chosen.
    std::optional<std::set<std::string>> m_wanted;
    CurveLook m_look;
    std::vector<CurveView*> m_views;
    QGridLayout* m_grid;
    QMenu* m_metrics;
    QCheckBox* m_dots;
    QSlider* m_smoothing;
    QLabel* m_smoothingText;
    QPushButton* m_unzoom;
    QLabel* m_empty;
    QLabel* m_readoutTitle;
    TableView* m_readout;
};

} // namespace ckptview::ui
