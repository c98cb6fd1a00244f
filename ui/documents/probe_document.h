#pragma once

#include "ui/documents/document.h"

#include <functional>

namespace ckptview::ui {

/// Stands in a tab while a server is asked what its paths are, so that there is something to cancel.
class ProbeDocument final : public Document {
    Q_OBJECT

public:
    /// Starts the job that asks.
    using Ask = std::function<void(ProbeDocument*, Job&)>;

    ProbeDocument(const QStringList& paths, Ask ask);

    QString title() const override;
    void reload() override;
    std::function<Report()> reporter() const override { return {}; }
    bool showPage(const QString& /*name*/) override { return false; }
    using Document::showFailure;

private:
    QStringList m_paths;
    Ask m_ask;
    Job m_job;
};

} // namespace ckptview::ui
