#pragma once

#include "core/analysis/compare/diff.h"
#include "ui/documents/document.h"

#include <QPointer>

namespace ckptview::ui {

class ComparePage;

class CompareDocument final : public Document {
    Q_OBJECT

public:
    struct Side {
        QString path;
        SurveyOptions options;
    };

    CompareDocument(Side a, Side b);
    ~CompareDocument() override;

    QString title() const override;
    void reload() override;
    std::function<Report()> reporter() const override;
    bool showPage(const QString& name) override { return name == "compare"; }
    void select(const QString& tensor) override;

private:
    /// Opens whichever of the surveys is null, and compares afresh.
    void compare();
    void startReading();
    void tick() override;

    std::array<Side, 2> m_sides;
    std::array<SurveyPtr, 2> m_surveys;
    DiffOptions m_options;
    QString m_mapping;
    /// The tensor to select once there is a page.
    QString m_wanted;
    std::shared_ptr<Comparison> m_comparison;
    Job m_loadJob;
    Job m_readJob{Priority::Scan};
    Job m_resultsJob;
    QPointer<ComparePage> m_page;
};

} // namespace ckptview::ui
