#include "ui/documents/document.h"

#include "core/remote/hosts.h"
#include "core/remote/locations.h"
#include "core/remote/look_again.h"
#include "ui/addresses.h"
#include "ui/documents/notice.h"
#include "ui/documents/outage.h"
#include "ui/look.h"
#include "ui/strip.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/fetch_button.h"

#include <QDir>
#include <QProgressBar>
#include <QPushButton>
#include <QStackedWidget>

#include <algorithm>
#include <utility>

namespace ckptview::ui {

Document::Document()
    : m_stack(new QStackedWidget)
    , m_notice(new Notice)
    , m_reload(new QPushButton("&Reload"))
    , m_reconnect(new QPushButton("&Reconnect"))
    , m_fetch(new FetchButton)
    , m_status(new ElidedLabel)
    , m_activity(new ElidedLabel)
    , m_progress(new QProgressBar)
    , m_stripButton(new QPushButton)
{
    m_stack->addWidget(m_notice);
    m_reconnect->setObjectName("reconnect");
    m_offer = new Banner(rowOf({m_fetch}));
    m_offer->setObjectName("offer");
    m_banner = new Banner(rowOf({m_reload, m_reconnect}));
    m_banner->setObjectName("banner");
    m_activity->setObjectName("activity");
    m_progress->setAccessibleName("Progress");
    m_progress->setFixedSize(px(140), px(12));
    m_stripButton->setObjectName("workButton");
    m_stripButton->setFont(fontOf(Type::Caption));
    m_stripButton->setFixedHeight(px(kStripHeight - 6));
    setLayout(columnOf({m_banner, m_offer, {m_stack, 1},
        new Strip(Qt::BottomEdge, rowOf({{m_status, 1}, {m_activity, 0}, m_progress, m_stripButton}))}));
    layout()->setContentsMargins(0, 0, 0, 0);
    layout()->setSpacing(0);
    showIdle({});
    m_banner->hide();

    connect(m_reload, &QPushButton::clicked, this, &Document::reload);
    connect(m_reconnect, &QPushButton::clicked, this, [this] {
        if (m_connectJob.isRunning()) {
            m_connectJob.cancel();
            sayOutage("Not connected.", "Connecting was cancelled.", "&Reconnect");
        } else {
            reconnect();
        }
    });
    // Copied first, because an action replaces itself.
    connect(
        m_stripButton, &QPushButton::clicked, this, [this] { std::invoke(std::function(m_stripAction)); });
    m_ticker.setInterval(250);
    connect(&m_ticker, &QTimer::timeout, this, [this] {
        m_progress->setValue(static_cast<int>(100 * m_fraction()));
        tick();
    });
    m_watcher.setInterval(2000);
    connect(&m_watcher, &QTimer::timeout, this, [this] {
        // A server is asked twice a minute, and for no more than one file a tick on average.
        std::size_t files = 0;
        for (const auto& checkpoint : m_watched) {
            files += checkpoint->parts.size();
        }
        if (isVisible() && !m_watchJob.isRunning() && mayPoll()
            && (!needsServer() || ++m_quietTicks >= std::max<std::size_t>(15, files))) {
            lookForChanges();
        }
    });
}

void Document::lookForChanges()
{
    m_quietTicks = 0;
    m_watchJob.start(
        [watched = m_watched] {
            for (const auto& checkpoint : watched) {
                checkpoint->verifyAllUnchanged();
            }
            return true;
        },
        [](bool) {}, [this](const Failure& failure) { showWorkFailure(failure); });
}

bool Document::needsServer() const
{
    return std::ranges::any_of(m_origins, isAddress);
}

QString Document::failedOrigin() const
{
    const auto named = std::ranges::find_if(
        m_origins, [this](const QString& path) { return !path.isEmpty() && failedPath().startsWith(path); });
    const auto found = named != m_origins.end() ? named : std::ranges::find_if(m_origins, isAddress);
    return found != m_origins.end() ? *found : m_origins.value(0);
}

bool Document::lacksConnection() const
{
    return std::ranges::any_of(
        sshHostsOf(m_origins), [](const QString& host) { return !isConnected(toPath(host)); });
}

bool Document::mayPoll()
{
    const bool isLost = lacksConnection();
    // Work in progress finds that out by itself, and may be logging in.
    if (isLost && m_retries.empty() && m_body != nullptr && !m_fraction) {
        showOutage({.message = "The connection to " + sshHostsOf(m_origins).join(" or ") + " has ended",
                       .kind = ErrorKind::Unreachable},
            this, [] { });
    } else if (!isLost && std::exchange(m_awaitsLogin, false) && !m_retries.empty()
        && !m_connectJob.isRunning()) {
        reconnect();
    }
    return !isLost && m_retries.empty();
}

void Document::noteFromHost(const QString& host, const QString& line)
{
    if (!sshHostsOf(m_origins).contains(host)) {
        return;
    }
    if (m_connectJob.isRunning()) {
        sayOutage("Connecting…", line, "Cancel");
    } else if (m_body == nullptr && failure().isEmpty()) {
        m_notice->addRemark(line);
    }
}

void Document::leaveHost(const QString& host)
{
    const Failure closed{
        .message = "The connection to " + host + " is closed", .kind = ErrorKind::Unreachable};
    if (!sshHostsOf(m_origins).contains(host) || !failure().isEmpty()) {
        return;
    }
    stopPolling();
    for (auto* job : {m_loading, m_work, &m_watchJob, &m_connectJob}) {
        if (job != nullptr) {
            job->cancel();
        }
    }
    if (m_body == nullptr) {
        showFailure(closed);
    } else {
        showOutage(closed, this, [] { });
        m_awaitsLogin = true;
    }
}

void Document::showOutage(const Failure& failure, QObject* part, std::function<void()> retry)
{
    // Such as "Watching for new checkpoints", which is not so now.
    if (m_retries.empty() && !m_fraction) {
        m_activity->hide();
    }
    m_retries.emplace_back(part, std::move(retry));
    if (m_fraction && !m_work->isRunning()) {
        m_retries.emplace_back(this, m_resume);
        tick();
        showIdle("Stopped; the rest is not checked");
    }
    m_awaitsLogin = lacksConnection();
    if (!m_connectJob.isRunning()) {
        sayOutage("Not connected.", oneLine(failure.message.toStdString()), "&Reconnect");
    }
    Q_EMIT stateChanged();
}

void Document::sayOutage(const QString& headline, const QString& text, const QString& buttonText)
{
    m_banner->say(Mark::Warning, text, headline);
    m_reconnect->setText(buttonText);
    m_reconnect->show();
    m_reload->hide();
    m_banner->show();
}

void Document::forgetFaults() const
{
    for (const auto& path : m_origins) {
        lookAgainAt(toPath(path));
        // For a moment after a failure, a host's calls all fail alike.
        if (const auto host = toPath(sshHostOf(path)); !host.empty() && isCutOff() && !isConnected(host)) {
            disconnectHost(host);
        }
    }
}

void Document::reconnect()
{
    forgetFaults();
    sayOutage("Connecting…", {}, "Cancel");
    m_connectJob.start(
        [paths = m_origins] {
            for (const auto& path : paths) {
                versionAt(toPath(path));
            }
            return true;
        },
        [this](bool) { retryAll(); }, [this](const Failure& failure) { showOutage(failure, this, [] { }); });
}

void Document::retryAll()
{
    m_banner->hide();
    m_activity->show();
    const auto retries = std::exchange(m_retries, {});
    lookForChanges();
    goOn();
    for (const auto& [part, retry] : retries) {
        if (part) {
            retry();
        }
    }
    Q_EMIT stateChanged();
}

void retryAfterOutage(QWidget* part, const Failure& failure, std::function<void()> retry)
{
    for (auto* holder = part; holder != nullptr && failure.kind == ErrorKind::Unreachable;
        holder = holder->parentWidget()) {
        if (auto* document = qobject_cast<Document*>(holder)) {
            document->showOutage(failure, part, std::move(retry));
            return;
        }
    }
}

void Document::showStep(const QString& text, const QString& buttonText, const QString& command)
{
    m_notice->say({}, {}, text, {{buttonText, [this, command] { Q_EMIT commandRequested(command); }}});
}

void Document::dropBody()
{
    watch({});
    showIdle({});
    delete std::exchange(m_body, nullptr);
    m_retries.clear();
    m_connectJob.cancel();
    m_banner->hide();
    m_status->clear();
    Q_EMIT stateChanged();
}

void Document::showLoading(const QString& text, Job& job)
{
    forgetFaults();
    m_failure = {};
    m_loading = &job;
    m_notice->say({}, {}, text, {{"Cancel", [this, &job] {
                                      job.cancel();
                                      m_notice->say({}, {}, "Opening was cancelled.",
                                          {{"Try again", [this] { reload(); }}});
                                      m_failure = {"Opening was cancelled."};
                                      Q_EMIT stateChanged();
                                  }}});
    dropBody();
}

void Document::showFailure(const Failure& failure)
{
    m_failure = failure;
    m_notice->explain(failure, failedOrigin(), [this](const QString& command) {
        if (command == "reload") {
            reload();
        } else {
            Q_EMIT commandRequested(command);
        }
    });
    dropBody();
}

void Document::showBody(QWidget* body, const QString& status)
{
    if (body != m_body) {
        delete std::exchange(m_body, body);
        m_stack->setCurrentIndex(m_stack->addWidget(body));
    }
    const auto home = " " + QDir::homePath() + "/";
    m_status->setText(QString(" " + status).replace(home, " ~/").mid(1));
    m_status->setToolTip(asTooltip(status));
    Q_EMIT stateChanged();
}

void Document::setStrip(const QString& text, const QString& buttonText, std::function<void()> action,
    std::function<double()> fraction)
{
    m_offer->hide();
    m_activity->setText(text);
    m_activity->show();
    m_stripButton->setText(buttonText);
    m_stripButton->setHidden(buttonText.isEmpty());
    m_stripAction = std::move(action);
    m_fraction = std::move(fraction);
    m_progress->setVisible(m_fraction != nullptr);
    m_progress->setValue(m_fraction ? static_cast<int>(100 * m_fraction()) : 0);
    if (m_fraction) {
        m_ticker.start();
    } else {
        m_ticker.stop();
    }
}

void Document::showWork(
    const QString& text, Job& job, std::function<double()> fraction, const std::function<void()>& resume)
{
    m_work = &job;
    m_resume = resume;
    setStrip(
        text, "Cancel",
        [this, &job, resume] {
            job.cancel();
            tick();
            offerWork("Stopped; the rest is not checked", "Continue", resume);
        },
        std::move(fraction));
}

void Document::offerWork(const QString& text, const QString& buttonText, std::function<void()> start)
{
    setStrip(text, buttonText, std::move(start), {});
}

void Document::offerFetch(std::uint64_t sizeBytes, const QString& lack, std::function<void()> start)
{
    if (m_fetch->offer(sizeBytes, std::move(start))) {
        showIdle("Only the index was fetched");
        m_offer->say(Mark::Note, lack);
        m_offer->show();
    }
}

void Document::showIdle(const QString& text)
{
    setStrip(text, {}, {}, {});
}

void Document::showWorkFailure(const Failure& failure)
{
    if (failure.kind == ErrorKind::Unreachable) {
        showOutage(failure, this, [] { });
        return;
    }
    m_watcher.stop();
    m_reload->show();
    m_reconnect->hide();
    if (m_fraction) {
        showIdle("Stopped; the rest is not checked");
    }
    m_banner->say(Mark::Warning,
        oneLine(failure.message.toStdString())
            + (failure.kind == ErrorKind::Changed ? ". What is shown is of the earlier version." : ""));
    m_banner->show();
}

void Document::watch(std::vector<CheckpointPtr> checkpoints)
{
    m_watchJob.cancel();
    m_watched = std::move(checkpoints);
    if (m_watched.empty()) {
        m_watcher.stop();
    } else {
        m_watcher.start();
    }
}

} // namespace ckptview::ui
