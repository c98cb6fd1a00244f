#include "ui/documents/probe_document.h"

#include "core/io/file_system.h"
#include "ui/look.h"

#include <utility>

namespace ckptview::ui {

ProbeDocument::ProbeDocument(const QStringList& paths, Ask ask)
    : m_paths(paths)
    , m_ask(std::move(ask))
{
    setOrigins(paths);
    reload();
}

QString ProbeDocument::title() const
{
    return oneLine(fileNameOf(toPath(m_paths.front())));
}

void ProbeDocument::reload()
{
    showLoading("Looking at " + oneLine(toPath(m_paths.mid(0, 2).join(" and "))) + "…", m_job);
    m_ask(this, m_job);
}

} // namespace ckptview::ui
