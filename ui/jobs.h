#pragma once

#include "core/io/error.h"
#include "core/numerics/pool.h"

#include <QString>

#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <type_traits>

namespace ckptview::ui {

struct Failure {
    QString message;

    Remedy remedy = Remedy::None;
    ErrorKind kind = ErrorKind::Other;
    /// The file that the message names, if any.
    QString location;
};

/// Runs work off the UI thread and hands its result back on it. Starting again, cancelling or
/// destroying the Job stops the work and drops its result, so `done` may use the Job's owner freely.
/// The work itself must hold only values and shared pointers.
class Job {
public:
    using OnFailure = std::function<void(const Failure&)>;
    /// Lets the work run something on the UI thread before it ends.
    using Post = std::function<void(std::function<void()>)>;

    explicit Job(Priority priority = Priority::Inspector)
        : m_priority(priority)
    {
    }
    ~Job() { cancel(); }
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;

    /// `work` takes nothing or a Post, and returns what `done` takes.
    template <class Work, class Done>
    void start(Work work, Done done, OnFailure failed = {})
    {
        launch(
            [work = std::move(work), done = std::move(done)](
                const Post& post) mutable -> std::function<void()> {
                auto result = std::make_shared<decltype(call(work, post))>(call(work, post));
                return [result, done]() mutable { done(std::move(*result)); };
            },
            std::move(failed));
    }

    void cancel();
    bool isRunning() const { return m_isRunning; }

private:
    template <class Work>
    static auto call(Work& work, const Post& post)
    {
        if constexpr (std::is_invocable_v<Work&, const Post&>) {
            return work(post);
        } else {
            return work();
        }
    }
    void launch(std::function<std::function<void()>(const Post&)> work, OnFailure failed);

    Priority m_priority;
    std::stop_source m_stop;
    /// Held by the work, so that new work on the same data starts only once the cancelled has left it.
    std::shared_ptr<std::mutex> m_turn = std::make_shared<std::mutex>();
    bool m_isRunning = false;
};

/// Whether no job is running or has a result on its way.
bool jobsAreIdle();
/// Call before the application object goes. False if some are still at work after `mostMilliseconds`.
bool waitForJobThreads(int mostMilliseconds = -1);
/// Lets go of something large off the UI thread, where freeing it stalls nobody.
void releaseInBackground(std::shared_ptr<const void> data);

} // namespace ckptview::ui
