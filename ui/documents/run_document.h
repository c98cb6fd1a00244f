#pragma once

#include "core/analysis/compare/run.h"
#include "ui/documents/document.h"

#include <QPointer>

namespace ckptview::ui {

class RunPage;

/// A training run, which it follows as checkpoints are written.
class RunDocument final : public Document {
    Q_OBJECT

public:
    /// One folder, or the checkpoints themselves.
    explicit RunDocument(QStringList paths);

    const QStringList& paths() const { return m_paths; }
    const RunPtr& run() const { return m_run; }

    QString title() const override;
    void reload() override;
    std::function<Report()> reporter() const override;
    bool showPage(const QString& name) override { return name == "run"; }

Q_SIGNALS:
    void fileChosen(const QString& path);
    void pairChosen(const QString& a, const QString& b);

private:
    /// Polls, since a network disk sends no notice of another machine's writes.
    void lookForChanges();
    void startMeasuring();
    void present(RunPtr run);

    QStringList m_paths;
    RunPtr m_run;
    /// Measuring has begun and not ended; it may have been cancelled.
    bool m_isUnfinished = false;
    Job m_indexJob;
    Job m_measureJob{Priority::Run};
    QTimer m_poller;
    QPointer<RunPage> m_page;
};

} // namespace ckptview::ui
