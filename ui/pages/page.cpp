#include "ui/pages/page.h"

#include "ui/documents/outage.h"
#include "ui/look.h"

#include <QBoxLayout>
#include <QLabel>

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

void Page::showFailure(const Failure& failure)
{
    delete m_failure;
    auto* label = plainLabel();
    label->setText("This page is incomplete. " + failure.message);
    m_failure = label;
    if (auto* box = qobject_cast<QBoxLayout*>(layout())) {
        box->insertWidget(0, label);
    }
    retryAfterOutage(this, failure, [this] {
        m_hasNewSurvey = m_hasNewScan = true;
        catchUp();
    });
    catchUp();
}

void Page::showEvent(QShowEvent* /*event*/)
{
    catchUp();
}

} // namespace ckptview::ui
