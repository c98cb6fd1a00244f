#include "ui/pages/files_page.h"

#include "core/report/info_report.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/table_view.h"

#include <utility>

namespace ckptview::ui {

FilesPage::FilesPage()
    : m_coverage(plainLabel())
{
    auto* column = columnOf({sectionOf(columnOf({headingRow("What was checked", nullptr), m_coverage}))});
    for (std::size_t index = 0; const auto* title : {"Files", "Metadata", "What Python would import"}) {
        auto* table = m_tables.at(index++) = new TableView;
        table->fitToRows(20);
        column->addWidget(panelOf(ruledOf(
            Qt::Vertical, {panelOf(rowOf({})), sectionOf(columnOf({headingRow(title, nullptr), table}))})));
    }
    m_tables.front()->setProperty("primary", true);
    column->setSpacing(0);
    column->addStretch(1);
    setLayout(ruledOf(Qt::Vertical, {scrolling(panelOf(column))}));
}

void FilesPage::present(bool isNewSurvey)
{
    if (!isNewSurvey) {
        return;
    }
    prepare(
        [survey = survey()] {
            return std::array{partTable(*survey), metadataTable(*survey), importTable(*survey)};
        },
        [this](std::array<Table, 3> tables) {
            for (std::size_t index = 0; auto& table : tables) {
                auto* view = m_tables.at(index++);
                view->parentWidget()->parentWidget()->setVisible(table.rows > 0);
                view->setTable(std::move(table));
            }
        });
}

} // namespace ckptview::ui
