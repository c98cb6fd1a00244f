#include "ui/pages/graph_page.h"

#include "core/report/graph_tables.h"
#include "ui/look.h"
#include "ui/widgets/table_view.h"

#include <QLineEdit>

namespace ckptview::ui {

GraphPage::GraphPage()
    : m_views{new TableView, new TableView, new TableView}
{
    const auto& [operators, ends, nodes] = m_views;
    auto* filter = filterBox("Filter the nodes");
    nodes->setProperty("primary", true);
    auto* upper = rowOf({{columnOf({headingLabel("Operators"), operators}), 1},
        {columnOf({headingLabel("Inputs and outputs"), ends}), 2}});
    auto* lower = columnOf({rowOf({{headingLabel("Nodes"), 1}, {filter, 2}}), nodes});
    setLayout(columnOf({splitterOf(Qt::Vertical, panelOf(upper), 1, panelOf(lower), 2)}));
    connect(filter, &QLineEdit::textChanged, nodes, &TableView::setFilter);
}

void GraphPage::present(bool isNewSurvey)
{
    if (!isNewSurvey) {
        return;
    }
    prepare([checkpoint = survey()->checkpoint] { return graphTables(checkpoint); },
        [this](std::vector<Table> tables) {
            for (std::size_t index = 0; index < tables.size(); ++index) {
                m_views.at(index)->setTable(std::move(tables[index]));
            }
        });
}

} // namespace ckptview::ui
