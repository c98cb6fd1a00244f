#pragma once

#include "core/analysis/survey.h"
#include "core/report/report.h"
#include "ui/jobs.h"

#include <QPointer>
#include <QTimer>
#include <QWidget>

#include <functional>
#include <utility>
#include <vector>

class QLabel;
class QProgressBar;
class QPushButton;
class QStackedWidget;

namespace ckptview::ui {

class Banner;
class FetchButton;
class Notice;

/// What a tab holds: a body that is loaded in the background, and a strip for status and progress.
class Document : public QWidget {
    Q_OBJECT

public:
    Document();

    virtual QString title() const = 0;
    virtual void reload() = 0;
    /// Builds the report of what is shown now, on any thread; null while there is nothing.
    virtual std::function<Report()> reporter() const = 0;
    /// False if it has no page of that name.
    virtual bool showPage(const QString& name) = 0;
    /// Selects a tensor by its path or name, once it is loaded. False if it is known to have no such tensor.
    virtual bool select(const QString& /*tensor*/) { return false; }
    /// The worst that was found in it, once it is checked.
    virtual std::optional<Mark> status() const { return std::nullopt; }
    /// What `select` chooses from; null if it has no tensors to select.
    virtual SurveyPtr surveyShown() const { return nullptr; }
    /// The page in sight, as showPage takes it; "" if it has but one.
    virtual QString pageName() const { return {}; }

    /// Why it could not be opened, or "".
    const QString& failure() const { return m_failure.message; }
    const QString& failedPath() const { return m_failure.location; }

    /// Whether a server has failed it, which says nothing of its files.
    bool isCutOff() const { return m_failure.kind == ErrorKind::Unreachable || !m_retries.empty(); }
    /// The path that could not be opened, as far as that is known.
    QString failedOrigin() const;

    /// The connection to this host is closed. If the tab needs it, its work stops and it offers to reconnect.
    void leaveHost(const QString& host);
    /// What ssh or a scheduler says during a login, for a tab that waits for it.
    void noteFromHost(const QString& host, const QString& line);
    /// Keeps the body, and offers Reconnect, which calls `retry` if `part` is still there.
    void showOutage(const Failure& failure, QObject* part, std::function<void()> retry);

Q_SIGNALS:
    /// It has loaded or failed, or what it can do has changed.
    void stateChanged();
    /// Asks the window for "compare", "convert", "export-csv", "export-all" or "export-html", or for a
    /// step that an error page offers.
    void commandRequested(const QString& name);

protected:
    /// The paths that it reads.
    void setOrigins(QStringList paths) { m_origins = std::move(paths); }
    bool needsServer() const;
    /// Whether it may ask its servers for news. A lost connection is made anew only when the user says so.
    bool mayPoll();
    /// Stops the jobs that a subclass runs by itself.
    virtual void stopPolling() { }
    /// The user has asked to reconnect.
    virtual void goOn() { }

    /// Instead of a body: some words, and a button that asks for `command`.
    void showStep(const QString& text, const QString& buttonText, const QString& command);
    /// Drops the body. `job` is the one that loads the next, which Cancel stops.
    void showLoading(const QString& text, Job& job);
    void showFailure(const Failure& failure);
    void showBody(QWidget* body, const QString& status);

    /// Shows progress until the next of these calls, and calls tick() meanwhile. Cancel stops `job`
    /// and offers `resume`.
    void showWork(
        const QString& text, Job& job, std::function<double()> fraction, const std::function<void()>& resume);
    void offerWork(const QString& text, const QString& buttonText, std::function<void()> start);
    /// Begins work that takes so much from servers, at once if that is little. `lack` says what is unknown
    /// till then.
    void offerFetch(std::uint64_t sizeBytes, const QString& lack, std::function<void()> start);
    void showIdle(const QString& text);
    virtual void tick() { }
    /// For work that failed after the body was shown.
    void showWorkFailure(const Failure& failure);
    /// Offers to reload as soon as one of these changes on disk.
    void watch(std::vector<CheckpointPtr> checkpoints);

private:
    void dropBody();
    /// Asks the servers whether they are there again, and then goes on.
    void reconnect();
    void retryAll();
    void sayOutage(const QString& headline, const QString& text, const QString& buttonText);
    void forgetFaults() const;
    void lookForChanges();
    bool lacksConnection() const;
    void setStrip(const QString& text, const QString& buttonText, std::function<void()> action,
        std::function<double()> fraction);

    Failure m_failure;
    std::function<void()> m_stripAction;
    QStringList m_origins;
    /// The job that the notice or the strip shows, and how the strip's goes on.
    Job* m_loading = nullptr;
    Job* m_work = nullptr;
    std::function<void()> m_resume;
    std::vector<std::pair<QPointer<QObject>, std::function<void()>>> m_retries;
    /// It goes on by itself if another tab connects to its host.
    bool m_awaitsLogin = false;
    std::size_t m_quietTicks = 0;
    std::function<double()> m_fraction;
    std::vector<CheckpointPtr> m_watched;
    Job m_watchJob;
    Job m_connectJob;
    QTimer m_ticker;
    QTimer m_watcher;
    QStackedWidget* m_stack;
    QWidget* m_body = nullptr;
    Notice* m_notice;
    Banner* m_banner;
    QPushButton* m_reload;
    QPushButton* m_reconnect;
    Banner* m_offer;
    FetchButton* m_fetch;

    QLabel* m_status;
    QLabel* m_activity;
    QProgressBar* m_progress;
    QPushButton* m_stripButton;
};

} // namespace ckptview::ui
