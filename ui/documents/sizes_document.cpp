#include "ui/documents/sizes_document.h"

#include "core/report/info_report.h"
#include "ui/look.h"
#include "ui/widgets/table_view.h"

namespace ckptview::ui {

SizesDocument::SizesDocument(std::function<std::vector<SurveyPtr>()> openFiles)
    : m_openFiles(std::move(openFiles))
    , m_view(new TableView)
{
    auto* body = panelOf(columnOf({headingLabel("The open files side by side"), {m_view, 1}}), 9);
    showIdle({});
    showBody(body, "Memory is without activations.");
    reload();
}

void SizesDocument::reload()
{
    m_view->setTable(sizeTable(m_openFiles()));
}

std::function<Report()> SizesDocument::reporter() const
{
    return [surveys = m_openFiles()] {
        return Report{.title = "Sizes side by side", .tables = {sizeTable(surveys)}};
    };
}

} // namespace ckptview::ui
