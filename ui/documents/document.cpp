#include "ui/documents/document.h"

#include "ui/look.h"

#include <QProgressBar>
#include <QPushButton>
#include <QStackedWidget>

namespace ckptview::ui {

Document::Document()
    : m_stack(new QStackedWidget)
    , m_message(plainLabel())
    , m_messageButton(new QPushButton)
    , m_bannerText(headingLabel())
    , m_status(dimLabel())
    , m_activity(dimLabel())
    , m_progress(new QProgressBar)
    , m_stripButton(new QPushButton)
{
    const int em = fontMetrics().height();
    m_message->setAlignment(Qt::AlignCenter);
    m_stack->addWidget(panelOf(columnOf({{}, m_message, rowOf({{}, m_messageButton, {}}), {}}), 6 * em));
    auto* icon = new QLabel;
    icon->setPixmap(markIcon(Mark::Warning).pixmap(em));
    auto* reloadButton = new QPushButton("&Reload");
    m_banner = panelOf(rowOf({icon, {m_bannerText, 1}, reloadButton}), 6);
    m_banner->setObjectName("banner");
    m_status->setWordWrap(false);
    m_activity->setWordWrap(false);
    m_activity->setObjectName("activity");
    m_progress->setAccessibleName("Progress");
    m_progress->setFixedWidth(12 * em);
    m_stripButton->setObjectName("workButton");
    m_strip = panelOf(rowOf({{m_status, 1}, m_activity, m_progress, m_stripButton}));
    m_strip->layout()->setContentsMargins(10, 0, 10, 2);
    m_strip->setFixedHeight(m_stripButton->sizeHint().height() + 4);
    setLayout(columnOf({m_banner, {m_stack, 1}, m_strip}));
    layout()->setContentsMargins(0, 2, 0, 0);
    layout()->setSpacing(2);
    m_banner->hide();

    connect(reloadButton, &QPushButton::clicked, this, &Document::reload);
    // Copied first, because an action replaces itself.
    connect(m_messageButton, &QPushButton::clicked, this,
        [this] { std::invoke(std::function(m_messageAction)); });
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

void Document::showMessage(const QString& text, const QString& buttonText, std::function<void()> action)
{
    watch({});
    showIdle({});
    delete std::exchange(m_body, nullptr);
    m_banner->hide();
    m_strip->hide();
    m_message->setText(text);
    m_messageButton->setText(buttonText);
    m_messageAction = std::move(action);
    Q_EMIT stateChanged();
}

void Document::showLoading(const QString& text, Job& job)
{
    m_failure.clear();
    showMessage(text, "Cancel", [this, &job] {
        job.cancel();
        showFailure({"Opening was cancelled."});
    });
}

void Document::showFailure(const Failure& failure)
{
    m_failure = failure.message;
    showMessage(oneLine(failure.message.toStdString()), "Try again", [this] { reload(); });
}

void Document::showBody(QWidget* body, const QString& status)
{
    if (body != m_body) {
        delete std::exchange(m_body, body);
        m_stack->setCurrentIndex(m_stack->addWidget(body));
    }
    m_status->setText(status);
    m_strip->show();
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
    m_bannerText->setText(oneLine(failure.message.toStdString())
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
