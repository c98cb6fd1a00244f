#pragma once

#include "core/analysis/runs/best.h"
#include "ui/documents/document.h"

#include <QPointer>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ckptview::ui {

class TimelinePage;

/// A training run, or several side by side, which it follows as checkpoints and logs are written.
class RunDocument final : public Document {
    Q_OBJECT

public:
    /// For one run, its folder or its checkpoints; for several, folders with runs at any depth.
    RunDocument(QStringList paths, bool isSeveral);
    ~RunDocument() override;

    const QStringList& paths() const { return m_paths; }
    bool isSeveral() const { return m_isSeveral; }
    /// What is known of the runs that stay is kept.
    void setPaths(const QStringList& paths);
    const std::vector<RunPtr>& runs() const { return m_runs; }

    QString title() const override;
    void reload() override;
    std::function<Report()> reporter() const override;
    bool showPage(const QString& name) override { return name == (m_isSeveral ? "runs" : "run"); }
    bool select(const QString& tensor) override;
    std::optional<Mark> status() const override;

Q_SIGNALS:
    void fileChosen(const QString& path);
    void runChosen(const QString& path);
    void pairChosen(const QString& a, const QString& b, const QString& tensor);

private:
    /// Polls, since a network disk sends no notice of another machine's writes.
    void poll();
    void stopPolling() override;
    void goOn() override;
    void index();
    void startMeasuring();
    void adopt(std::vector<RunPtr> runs);
    void prepare();

    QStringList m_paths;
    bool m_isSeveral;
    std::vector<RunPtr> m_runs;
    std::optional<Goal> m_goal;
    std::string m_pulse;
    int m_quietPolls = 0;
    int m_ticksSincePoll = 0;
    /// Measuring has begun and not ended; it may have been cancelled.
    bool m_isUnfinished = false;
    bool m_hasUnshown = false;
    Job m_indexJob{Priority::Scan};
    Job m_measureJob{Priority::Run};
    Job m_prepareJob;
    QTimer m_poller;
    QPointer<TimelinePage> m_page;
};

} // namespace ckptview::ui
