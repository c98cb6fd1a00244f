#include "ui/documents/document.h"

#include "ui/documents/notice.h"
#include "ui/look.h"
#include "ui/strip.h"
#include "ui/widgets/banner.h"

#include <QDir>
#include <QProgressBar>
#include <QPushButton>
#include <QStackedWidget>

namespace ckptview::ui {

Document::Document()
    : m_stack(new QStackedWidget)
    , m_notice(new Notice)
    , m_status(new ElidedLabel)
    , m_activity(new ElidedLabel)
    , m_progress(new QProgressBar)
    , m_stripButton(new QPushButton)
{
    m_stack->addWidget(m_notice);
    auto* reloadButton = new QPushButton("&Reload");
    m_banner = new Banner(rowOf({reloadButton}));
    m_banner->setObjectName("banner");
    m_activity->setObjectName("activity");
    m_progress->setAccessibleName("Progress");
    m_progress->setFixedSize(px(140), px(12));
    m_stripButton->setObjectName("workButton");
    m_stripButton->setFont(fontOf(Type::Caption));
    m_stripButton->setFixedHeight(px(kStripHeight - 6));
    setLayout(columnOf({m_banner, {m_stack, 1},
        new Strip(Qt::BottomEdge, rowOf({{m_status, 1}, {m_activity, 0}, m_progress, m_stripButton}))}));
    layout()->setContentsMargins(0, 0, 0, 0);
    layout()->setSpacing(0);
    showIdle({});
    m_banner->hide();

    connect(reloadButton, &QPushButton::clicked, this, &Document::reload);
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
        if (!isVisible() || m_watchJob.isRunning()) {
            return;
        }
        m_watchJob.start(
            [watched = m_watched] {
                for (const auto& checkpoint : watched) {
                    checkpoint->verifyAllUnchanged();
                }
                return true;
            },
            [](bool) {}, [this](const Failure& failure) { showWorkFailure(failure); });
    });
}

void Document::dropBody()
{
    watch({});
    showIdle({});
    delete std::exchange(m_body, nullptr);
    m_banner->hide();
    m_status->clear();
    Q_EMIT stateChanged();
}

void Document::showLoading(const QString& text, Job& job)
{
    m_failure = {};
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
    m_notice->explain(failure, [this](const QString& command) {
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
    m_activity->setText(text);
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

void Document::showIdle(const QString& text)
{
    setStrip(text, {}, {}, {});
}

void Document::showWorkFailure(const Failure& failure)
{
    m_watcher.stop();
    if (m_fraction) {
        showIdle("Stopped; the rest is not checked");
    }
    m_banner->say(Mark::Warning,
        oneLine(failure.message.toStdString())
            + (failure.isFileChanged ? ". What is shown is of the earlier version." : ""));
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
