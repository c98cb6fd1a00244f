#pragma once

#include "core/analysis/compare/diff.h"
#include "ui/documents/document.h"
#include "ui/documents/source.h"

#include <QPointer>
#include <QTabWidget>

namespace ckptview::ui {

class CompareOptions;
class ComparePage;
class TableView;

class CompareDocument final : public Document {
    Q_OBJECT

public:
    /// `choices` is what choices() gave, or empty.
    CompareDocument(std::array<Source, 2> sides, const QJsonObject& choices);
    QJsonObject choices() const;
    ~CompareDocument() override;

    const std::array<Source, 2>& sides() const { return m_sides; }

    QString title() const override;
    void reload() override;
    std::function<Report()> reporter() const override;
    bool showPage(const QString& name) override;
    QString pageName() const override
    {
        return m_pages ? m_pages->currentWidget()->objectName() : m_pageName;
    }
    std::optional<Mark> status() const override;
    SurveyPtr surveyShown() const override { return m_surveys[1]; }
    bool select(const QString& tensor) override;

private:
    /// Opens whichever of the surveys is null, and compares afresh.
    void compare();
    void makePages();
    void startReading();
    void tick() override;

    std::array<Source, 2> m_sides;
    std::array<SurveyPtr, 2> m_surveys;
    DiffOptions m_options;
    QString m_mapping;
    /// Also what the hub's hashes show to be the same.
    bool m_fetchesAll = false;
    /// The tensor to select once there is a page.
    QString m_wanted;
    std::shared_ptr<Comparison> m_comparison;
    Job m_loadJob;
    Job m_readJob{Priority::Scan};
    Job m_resultsJob;
    QString m_pageName = "compare";
    QPointer<QTabWidget> m_pages;
    QPointer<CompareOptions> m_optionsButton;
    QPointer<ComparePage> m_page;
    QPointer<TableView> m_settings;
};

} // namespace ckptview::ui
