#include "core/io/cancel.h"

#include "core/io/error.h"

#include <utility>

namespace ckptview {
namespace {
thread_local const std::stop_token* jobToken = nullptr;
} // namespace

CancelScope::CancelScope(std::stop_token token)
    : m_token(std::move(token))
    , m_outer(std::exchange(jobToken, &m_token))
{
}

CancelScope::~CancelScope()
{
    jobToken = m_outer;
}

std::stop_token currentStopToken()
{
    return jobToken != nullptr ? *jobToken : std::stop_token();
}

void throwIfCancelled()
{
    if (jobToken != nullptr && jobToken->stop_requested()) {
        throw Cancelled();
    }
}

} // namespace ckptview
