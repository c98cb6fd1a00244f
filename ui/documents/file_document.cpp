#include "ui/documents/file_document.h"

#include "core/analysis/traffic.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/report/adapter_report.h"
#include "core/report/file_report.h"
#include "ui/addresses.h"
#include "ui/documents/outage.h"
#include "ui/documents/page_tabs.h"
#include "ui/look.h"
#include "ui/pages/contents_page.h"
#include "ui/pages/files_page.h"
#include "ui/pages/findings_panel.h"
#include "ui/pages/graph_page.h"
#include "ui/pages/module_section.h"
#include "ui/pages/overview_page.h"
#include "ui/pages/tensors_page.h"
#include "ui/pages/training_page.h"
#include "ui/saving.h"
#include "ui/theme/flat_style.h"
#include "ui/widgets/base_chooser.h"
#include "ui/widgets/network_chooser.h"

#include <QTabWidget>

namespace ckptview::ui {

FileDocument::FileDocument(Source source, std::uint64_t automaticScanBytes)
    : m_source(std::move(source))
    , m_automaticScanBytes(automaticScanBytes)
{
    reload();
}

FileDocument::~FileDocument()
{
    release();
}

void FileDocument::release()
{
    m_scanJob.cancel();
    m_resultsJob.cancel();
    m_checkJob.cancel();
    m_status.reset();
    releaseInBackground(std::exchange(m_findings, nullptr));
    releaseInBackground(std::exchange(m_survey, nullptr));
    releaseInBackground(std::exchange(m_scan, nullptr));
    releaseInBackground(std::exchange(m_results, nullptr));
}

QString FileDocument::title() const
{
    return m_source.name();
}

QString FileDocument::pageName() const
{
    return m_pages ? m_pages->currentWidget()->objectName() : m_pageName;
}

void FileDocument::reload()
{
    m_pageName = pageName();
    release();
    setOrigins({m_source.path, m_source.base});
    showLoading("Opening " + title() + "…", m_loadJob);
    m_loadJob.start(
        [source = m_source] {
            const auto survey = source.open();
            const auto adapter = adapterShownBy(*survey);
            const auto scan = std::make_shared<Scan>(survey->checkpoint, checkingOptions(*survey));
            return std::tuple(survey, scan, scan->results(),
                adapter && adapter->obstacle.empty() && !adapter->holdsBase ? std::optional(qs(adapter->base))
                                                                            : std::nullopt);
        },
        [this](const auto& loaded) {
            std::tie(m_survey, m_scan, m_results, m_namedBase) = loaded;
            makePages();
            watch({m_survey->checkpoint});
            const auto size = m_survey->checkpoint->sizeOnDiskBytes();
            if (const auto fetched = bytesToScan(*m_survey->checkpoint);
                size <= m_automaticScanBytes || fetched > kMostBytesFetchedUnasked) {
                offerFetch(fetched,
                    "To check the values, they must come from the server. Selecting a tensor fetches that "
                    "one alone.",
                    [this] { startScan(); });
            } else {
                offerWork("The values are not checked yet", "Check all " + qs(humanBytes(size)),
                    [this] { startScan(); });
            }
        },
        [this](const Failure& failure) {
            if (failure.kind == ErrorKind::Unreachable && !isAddress(m_source.base)) {
                showFailure(failure);
                return;
            }
            m_source.options.model.reset();
            if (std::exchange(m_source.base, {}).isEmpty()) {
                showFailure(failure);
            } else {
                // A base that does not fit is no fault of the adapter's.
                reload();
                showError(this, failure.message);
            }
        });
}

QTabWidget* FileDocument::makeTabs()
{
    auto* compare = commandButton(this, "Compare with…", "compare");
    compare->setIcon(glyphIcon(Glyph::Compare, true));
    compare->setProperty(kAccentProperty, true);
    m_networks = new NetworkChooser;
    // The two views number their tensors differently, so nothing of one is kept for the other.
    auto* views = viewSwitch(this, m_source.options.view, [this](ckptview::View view) {
        if (std::exchange(m_source.options.view, view) != view) {
            reload();
        }
    });
    auto* base = new BaseChooser(m_namedBase.value_or(""), m_source.base);
    connect(
        base, &BaseChooser::baseChosen, this,
        [this](const QString& path) {
            m_source = {m_source.path, {}, path};
            reload();
        },
        Qt::QueuedConnection);
    auto* tabs =
        pageTabsOf(this, {m_networks, views, base, compare, commandButton(this, "Convert…", "convert")});
    views->setVisible(m_survey->hasTwoViews() && m_source.base.isEmpty());
    base->setVisible(m_namedBase.has_value());
    m_networks->setSurvey(*m_survey);
    m_networks->setVisible(m_survey->networks.size() > 1);
    return tabs;
}

void FileDocument::makePages()
{
    m_pages = makeTabs();
    const auto add = [this](Page* page, const QString& name) {
        page->setObjectName(name.toLower());
        m_pages->addTab(page, name);
    };
    add(m_overview = new OverviewPage, "Overview");
    add(m_tensors = new TensorsPage, "Tensors");
    auto* training = new TrainingPage;
    add(training, "Training");
    connect(training, &TrainingPage::tensorChosen, m_overview, &OverviewPage::tensorChosen);
    add(new ContentsPage, "Contents");
    add(m_files = new FilesPage, "Files");
    m_pages->setTabText(1, "Tensors\t" + qs(withCommas(m_survey->checkpoint->tensors.size())));
    if (m_survey->checkpoint->graphId != kNoValue) {
        add(new GraphPage, "Graph");
    }
    showPage(m_pageName);
    publish(m_results);

    connect(m_networks, &NetworkChooser::optionsChosen, this, &FileDocument::resurvey);
    connect(m_overview->modules(), &ModuleSection::optionsChosen, this, &FileDocument::resurvey);
    connect(m_overview->findings(), &FindingsPanel::coverageRequested, this, [this] { showPage("files"); });
    connect(m_overview, &OverviewPage::tensorsChosen, this,
        [this](const QString& title, const std::vector<TensorId>& tensors) {
            showPage("tensors");
            m_tensors->showOnly(title, tensors);
        });
    connect(m_overview, &OverviewPage::tensorChosen, this, [this](TensorId tensor) {
        showPage("tensors");
        m_tensors->select(tensor);
    });
    connect(m_tensors, &TensorsPage::tensorsInSight, this, [this](const std::vector<TensorId>& tensors) {
        if (m_scan) {
            m_scan->prioritise(tensors);
        }
    });
    const auto& checkpoint = *m_survey->checkpoint;
    showBody(m_pages,
        QString("%1, %2: %3")
            .arg(qs(checkpoint.format->title), qs(counted(checkpoint.tensors.size(), "tensor")),
                oneLine(checkpoint.path)));
}

void FileDocument::resurvey(const SurveyOptions& options)
{
    m_loadJob.start([checkpoint = m_survey->checkpoint, options] { return surveyOf(checkpoint, options); },
        [this](SurveyPtr survey) {
            m_source.options = survey->options;
            releaseInBackground(std::exchange(m_survey, std::move(survey)));
            m_networks->setSurvey(*m_survey);
            publish(m_results);
            Q_EMIT stateChanged();
        },
        [this](const Failure& failure) { showWorkFailure(failure); });
}

void FileDocument::startScan()
{
    showWork(
        "Checking values", m_scanJob, [scan = m_scan.get()] { return scan->progress().fraction(); },
        [this] { startScan(); });
    m_scanJob.start(
        [scan = m_scan] {
            scan->run();
            return scan->results();
        },
        [this](ScanResultsPtr results) {
            m_resultsJob.cancel();
            showIdle(results->notes.empty() ? "All values checked" : "All readable values checked");
            publish(std::move(results));
        },
        [this](const Failure& failure) { showWorkFailure(failure); });
}

void FileDocument::tick()
{
    if (m_resultsJob.isRunning()) {
        return;
    }
    m_resultsJob.start([scan = m_scan] { return scan->results(); },
        [this](ScanResultsPtr results) {
            if (results->tensorsDone != m_results->tensorsDone) {
                publish(std::move(results));
            }
        });
}

void FileDocument::publish(ScanResultsPtr results)
{
    releaseInBackground(std::exchange(m_results, std::move(results)));
    for (int index = 0; index < m_pages->count(); ++index) {
        static_cast<Page*>(m_pages->widget(index))->setResults(m_survey, m_results);
    }
    check();
}

/// Apart from the pages, since the tab's badge needs it whichever is in sight.
void FileDocument::check()
{
    m_isCheckStale = m_checkJob.isRunning();
    if (m_isCheckStale) {
        return;
    }
    m_checkJob.start([survey = m_survey, results = m_results,
                         before = m_findings] { return Checked::of(*survey, *results, before); },
        [this](Checked checked) {
            releaseInBackground(std::exchange(m_findings, checked.findings));
            if (std::exchange(m_status, checked.mark) != checked.mark) {
                Q_EMIT stateChanged();
            }
            m_files->setCoverage(checked.coverage);
            m_overview->findings()->present(std::move(checked));
            if (m_isCheckStale) {
                check();
            }
        },
        [this](const Failure& failure) {
            showWorkFailure(failure);
            retryAfterOutage(this, failure, [this] { check(); });
        });
}

std::function<Report()> FileDocument::reporter() const
{
    if (!m_survey) {
        return {};
    }
    return [survey = m_survey, results = m_results] {
        auto report = fileReport(survey, results);
        if (Progress progress; results && results->isComplete) {
            addAdamUpdate(report, survey, progress);
        }
        return report;
    };
}

bool FileDocument::showPage(const QString& name)
{
    if (!QStringList{"overview", "tensors", "training", "contents", "files", "graph"}.contains(name)) {
        return false;
    }
    m_pageName = name;
    return !m_pages || showTabNamed(m_pages, name);
}

bool FileDocument::select(const QString& tensor)
{
    try {
        if (m_survey) {
            const auto id = findTensor(*m_survey, tensor.toStdString());
            showPage("tensors");
            m_tensors->select(id);
        }
        return true;
    } catch (const Error& error) {
        showError(this, error.what());
        return false;
    }
}

TensorId FileDocument::selectedTensor() const
{
    return m_tensors ? m_tensors->selectedTensor() : kNoTensor;
}

void FileDocument::chooseRules()
{
    showPage("overview");
    if (m_overview) {
        m_overview->modules()->chooseRules();
    }
}

} // namespace ckptview::ui
