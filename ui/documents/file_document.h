#pragma once

#include "core/numerics/scan.h"
#include "core/report/finding_table.h"
#include "ui/documents/document.h"
#include "ui/documents/source.h"

#include <QPointer>

class QTabWidget;

namespace ckptview::ui {

class FilesPage;
class NetworkChooser;
class OverviewPage;
class TensorsPage;

/// One checkpoint, with its pages and the one scan that serves them all.
class FileDocument final : public Document {
    Q_OBJECT

public:
    /// A file larger than `automaticScanBytes` waits to be asked before its values are read.
    FileDocument(Source source, std::uint64_t automaticScanBytes);
    ~FileDocument() override;

    const QString& path() const { return m_source.path; }
    const Source& source() const { return m_source; }
    /// Null until it has loaded.
    const SurveyPtr& survey() const { return m_survey; }
    TensorId selectedTensor() const;
    void chooseRules();

    QString title() const override;
    void reload() override;
    std::function<Report()> reporter() const override;
    bool showPage(const QString& name) override;
    bool select(const QString& tensor) override;
    std::optional<Mark> status() const override { return m_status; }
    SurveyPtr surveyShown() const override { return m_survey; }
    QString pageName() const override;

private:
    QTabWidget* makeTabs();
    void makePages();
    void resurvey(const SurveyOptions& options);
    void startScan();
    void tick() override;
    void publish(ScanResultsPtr results);
    void check();
    void release();

    Source m_source;
    std::uint64_t m_automaticScanBytes;
    /// The base that the file names, if it is an adapter that can be merged.
    std::optional<QString> m_namedBase;
    QString m_pageName = "overview";
    SurveyPtr m_survey;
    std::shared_ptr<Scan> m_scan;
    ScanResultsPtr m_results;
    FindingsPtr m_findings;
    std::optional<Mark> m_status;
    bool m_isCheckStale = false;
    Job m_checkJob;
    Job m_loadJob;
    Job m_scanJob{Priority::Scan};
    Job m_resultsJob;
    QPointer<QTabWidget> m_pages;
    QPointer<OverviewPage> m_overview;
    QPointer<TensorsPage> m_tensors;
    QPointer<FilesPage> m_files;
    QPointer<NetworkChooser> m_networks;
};

} // namespace ckptview::ui
