#pragma once

#include <stop_token>

namespace ckptview {

/// Makes `token` the stop token of this thread's job. Every long loop of the core polls it through
/// throwIfCancelled(), and the pool hands it on to the threads that help.
class CancelScope {
public:
    explicit CancelScope(std::stop_token token);
    ~CancelScope();
    CancelScope(const CancelScope&) = delete;
    CancelScope& operator=(const CancelScope&) = delete;

private:
    std::stop_token m_token;
    const std::stop_token* m_outer;
};

std::stop_token currentStopToken();
void throwIfCancelled();

} // namespace ckptview
