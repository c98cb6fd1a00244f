#pragma once

#include "ui/documents/document.h"

namespace ckptview::ui {

class TableView;

/// The open files side by side.
class SizesDocument final : public Document {
    Q_OBJECT

public:
    /// `openFiles` has a null for each that is still being opened.
    explicit SizesDocument(std::function<std::vector<SurveyPtr>()> openFiles);

    QString title() const override { return "Sizes"; }
    void reload() override;
    std::function<Report()> reporter() const override;
    bool showPage(const QString& name) override { return name == "sizes"; }

private:
    std::function<std::vector<SurveyPtr>()> m_openFiles;
    std::vector<SurveyPtr> m_shown;
    TableView* m_view;
};

} // namespace ckptview::ui
