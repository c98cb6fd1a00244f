#include "ui/documents/sizes_document.h"

#include "core/report/info_report.h"
#include "ui/look.h"
#include "ui/widgets/table_view.h"

#include <QPushButton>

namespace ckptview::ui {

SizesDocument::SizesDocument(std::function<std::vector<SurveyPtr>()> openFiles)
    : m_openFiles(std::move(openFiles))
    , m_view(new TableView)
{
    auto* exporter = new QPushButton(glyphIcon(Glyph::Export), "E&xport CSV…");
    connect(exporter, &QPushButton::clicked, this, [this] { Q_EMIT commandRequested("export-csv"); });
    m_view->setFrameShape(QFrame::NoFrame);
    auto* body =
        panelOf(columnOf({rowOf({{headingLabel("The open files side by side"), 1}, exporter}), {m_view, 1}}));
    body->layout()->setContentsMargins(px(kPadding), px(kGap), px(kPadding), px(kGap));
    showIdle({});
    showBody(body, "Memory is without activations.");
    reload();
}

void SizesDocument::reload()
{
    m_shown = m_openFiles();
    showIdle(std::erase(m_shown, nullptr) > 0 ? "More files are being opened…" : "");
    m_view->setTable(sizeTable(m_shown));
}

std::function<Report()> SizesDocument::reporter() const
{
    return
        [surveys = m_shown] { return Report{.title = "Sizes side by side", .tables = {sizeTable(surveys)}}; };
}

} // namespace ckptview::ui
