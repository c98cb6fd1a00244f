#include "ui/pages/page.h"

namespace ckptview::ui {

void Page::setResults(SurveyPtr survey, ScanResultsPtr scan)
{
    m_hasNewSurvey = m_hasNewSurvey || survey != m_survey;
    m_hasNewScan = true;
    m_survey = std::move(survey);
    releaseInBackground(std::exchange(m_scan, std::move(scan)));
    catchUp();
}

void Page::catchUp()
{
    if (!m_hasNewScan || !isVisible() || m_job.isRunning()) {
        return;
    }
    m_hasNewScan = false;
    present(std::exchange(m_hasNewSurvey, false));
}

void Page::showEvent(QShowEvent* /*event*/)
{
    catchUp();
}

} // namespace ckptview::ui
