#include "core/io/cancel.h"

#include "core/io/error.h"

#include <utility>

namespace ckptview {
namespace {
thread_local std::stop_token jobToken;
} // namespace

CancelScope::CancelScope(std::stop_token token)
    : m_outer(std::exchange(jobToken, std::move(token)))
{
}

CancelScope::~CancelScope()
{
    jobToken = std::move(m_outer);
}

std::stop_token currentStopToken()
{
    return jobToken;
}

void throwIfCancelled()
{
    if (jobToken.stop_requested()) {
        throw Cancelled();
    }
}

} // namespace ckptview
