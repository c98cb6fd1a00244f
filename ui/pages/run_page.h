#pragma once

#include "ui/pages/timeline_page.h"

#include <functional>
#include <optional>
#include <vector>

namespace ckptview::ui {

class CurveView;
class FetchButton;
class HeatView;

/// One run: its checkpoints, and how its modules and tensors move along it.
class RunPage final : public TimelinePage {
    Q_OBJECT

public:
    RunPage();

    std::function<Report()> reporter() const override;
    void showTensor(const QString& name);

private:
    void presentOwn(const RunSetPtr& before) override;
    void showPicked(std::optional<std::size_t> point) override;
    void showHeatMap();
    void readHistory(const QString& name);
    /// Past the end for a row or column that is gone.
    std::size_t pointAt(std::size_t column) const
    {
        return column < m_columns.size() ? m_columns[column] : SIZE_MAX;
    }

    std::vector<std::size_t> m_columns;
    Job m_heatJob;
    Job m_historyJob{Priority::Scan};
    QPushButton* m_compareSelected;
    QComboBox* m_measure;
    HeatView* m_heat;
    CurveView* m_history;
    FetchButton* m_fetch;
};

} // namespace ckptview::ui
