#pragma once

#include "ui/pages/timeline_page.h"

#include <functional>
#include <memory>
#include <string>
#include <utility>

namespace ckptview::ui {

class FetchButton;
class HeatView;

/// Several runs: a row for each, and where two of them part.
class RunsPage final : public TimelinePage {
    Q_OBJECT

public:
    RunsPage();

    std::function<Report()> reporter() const override;

private:
    void presentOwn(const RunSetPtr& before) override;
    void choosePair(std::size_t a, std::size_t b);
    void forgetDistance(const QString& message);
    void measureDistance();
    void showDistance();
    void compareAt(std::size_t column);

    std::pair<std::size_t, std::size_t> m_pair{0, 1};
    bool m_userChosePair = false;
    /// The versions of the files that the distance is, or is being, measured on.
    std::string m_measuredOn;
    std::shared_ptr<const RunDistance> m_distance;
    Job m_distanceJob{Priority::Scan};
    Job m_heatJob;

    QLabel* m_pairNames;
    QLabel* m_parting;
    QPushButton* m_compare;
    HeatView* m_heat;
    FetchButton* m_fetch;
};

} // namespace ckptview::ui
