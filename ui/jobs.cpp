#include "ui/jobs.h"

#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/io/process.h"

#include <QCoreApplication>
#include <QThreadPool>

namespace ckptview::ui {
namespace {

/// Touched on the UI thread alone.
int jobsInFlight = 0;

/// These threads mostly wait for the core's pool, which does the reading by priority.
QThreadPool& jobThreads()
{
    static auto* const pool = [] {
        auto* made = new QThreadPool;
        made->setMaxThreadCount(256);
        return made;
    }();
    return *pool;
}

void onUiThread(std::function<void()> action)
{
    QMetaObject::invokeMethod(QCoreApplication::instance(), std::move(action), Qt::QueuedConnection);
}

} // namespace

void Job::cancel()
{
    m_stop.request_stop();
    m_isRunning = false;
}

void Job::launch(std::function<std::function<void()>(const Post&)> work, OnFailure failed)
{
    cancel();
    m_stop = std::stop_source();
    m_isRunning = true;
    ++jobsInFlight;
    jobThreads().start([this, work = std::move(work), failed = std::move(failed), token = m_stop.get_token(),
                           priority = m_priority, turn = m_turn] {
        const CancelScope scope(token);
        setThreadPriority(priority);
        yieldToMainThread();
        const auto reportOf = [&](const Failure& failure) {
            return failed ? std::function<void()>([failed, failure] { failed(failure); }) : nullptr;
        };
        std::function<void()> finish;
        try {
            const std::scoped_lock lock(*turn);
            throwIfCancelled();
            finish = work([token](std::function<void()> action) {
                onUiThread([token, action = std::move(action)] {
                    if (!token.stop_requested()) {
                        action();
                    }
                });
            });
        } catch (const std::bad_alloc&) {
            finish = reportOf(
                {.message = QStringLiteral("There is not enough memory."), .kind = ErrorKind::Shortage});
        } catch (const Error& error) {
            finish = reportOf({QString::fromUtf8(error.what()), error.remedy(), error.kind(),
                QString::fromStdString(error.location())});
        } catch (const std::exception& error) {
            finish = reportOf({QString::fromUtf8(error.what())});
        }
        // The token is stopped on the UI thread before the Job goes, so there it vouches for `this`.
        onUiThread([this, token, finish = std::move(finish)] {
            --jobsInFlight;
            if (token.stop_requested()) {
                return;
            }
            m_isRunning = false;
            if (finish) {
                finish();
            }
        });
    });
}

bool jobsAreIdle()
{
    return jobsInFlight == 0;
}

bool waitForJobThreads(int mostMilliseconds)
{
    return jobThreads().waitForDone(mostMilliseconds);
}

void releaseInBackground(std::shared_ptr<const void> data)
{
    // Deferred by one turn of the event loop, so that the widgets that share it have gone first.
    if (data) {
        onUiThread([data = std::move(data)]() mutable { jobThreads().start([data = std::move(data)] { }); });
    }
}

} // namespace ckptview::ui
