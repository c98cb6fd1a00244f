#pragma once

#include "ui/pages/page.h"

#include <QLabel>

#include <array>

namespace ckptview::ui {

class TableView;

/// What was checked: the checkpoint's files, their metadata, and what Python would import.
class FilesPage final : public Page {
    Q_OBJECT

public:
    FilesPage();

    void setCoverage(const QString& coverage) { m_coverage->setText(coverage); }

private:
    void present(bool isNewSurvey) override;

    QLabel* m_coverage;
    std::array<TableView*, 3> m_tables{};
};

} // namespace ckptview::ui
