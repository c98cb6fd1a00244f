#pragma once

#include "core/analysis/survey.h"
#include "core/numerics/scan.h"
#include "ui/jobs.h"

#include <QPointer>
#include <QWidget>

namespace ckptview::ui {

/// One view of an open file. It does its work only while it is in sight.
class Page : public QWidget {
    Q_OBJECT

public:
    void setResults(SurveyPtr survey, ScanResultsPtr scan);

protected:
    /// Called in sight, when the survey or else only the scan's results are new.
    virtual void present(bool isNewSurvey) = 0;
    const SurveyPtr& survey() const { return m_survey; }
    const ScanResultsPtr& scan() const { return m_scan; }
    /// For the tables that present() builds. While it runs, newer results wait their turn.
    template <class Work, class Done>
    void prepare(Work work, Done done)
    {
        m_job.start(
            std::move(work),
            [this, done = std::move(done)](auto result) {
                delete m_failure;
                done(std::move(result));
                catchUp();
            },
            [this](const Failure& failure) { showFailure(failure); });
    }

private:
    void catchUp();
    void showFailure(const Failure& failure);
    void showEvent(QShowEvent* event) override;

    SurveyPtr m_survey;
    ScanResultsPtr m_scan;
    bool m_hasNewSurvey = false;
    bool m_hasNewScan = false;
    QPointer<QWidget> m_failure;
    Job m_job;
};

} // namespace ckptview::ui
