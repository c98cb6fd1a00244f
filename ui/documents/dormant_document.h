#pragma once

#include "ui/documents/document.h"
#include "ui/session.h"

#include <functional>
#include <utility>

namespace ckptview::ui {

/// Holds a restored tab's place until it is first shown, and touches no file.
class DormantDocument final : public Document {
    Q_OBJECT

public:
    explicit DormantDocument(TabRecord record)
        : m_record(std::move(record))
    {
        showStep(m_record.paths.mid(0, 3).join('\n') + (m_record.paths.isEmpty() ? "" : "\n")
                + "No server is contacted until you ask.",
            "Connect", "wake");
    }

    QString title() const override { return m_record.title; }
    QString pageName() const override { return m_record.page; }
    void reload() override { Q_EMIT commandRequested("wake"); }
    std::function<Report()> reporter() const override { return {}; }
    bool showPage(const QString& /*name*/) override { return false; }

private:
    TabRecord m_record;
};

} // namespace ckptview::ui
