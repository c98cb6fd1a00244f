#include "core/io/parent_process.h"

#include <unistd.h>

#include <csignal>

namespace ckptview {

ParentProcess::ParentProcess()
    : m_id(::getppid())
{
}

bool ParentProcess::isAlive() const
{
    // An orphan gets another parent.
    return ::getppid() == m_id;
}

void ParentProcess::terminate() const
{
    if (isAlive() && m_id > 1) {
        ::kill(m_id, SIGTERM);
    }
}

} // namespace ckptview
