#include "core/io/parent_process.h"
#include "core/io/support_windows.h"

#include <windows.h>
// It needs the one above.
#include <tlhelp32.h>

namespace ckptview {

ParentProcess::ParentProcess()
    : m_id(0)
{
    void* const all = ::CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    PROCESSENTRY32W each{};
    each.dwSize = sizeof each;
    for (BOOL isThere = ::Process32FirstW(all, &each); isThere; isThere = ::Process32NextW(all, &each)) {
        if (each.th32ProcessID == ::GetCurrentProcessId()) {
            // The handle stays open until we end, so that the number is not given to another.
            m_id =
                os::numberOf(::OpenProcess(SYNCHRONIZE | PROCESS_TERMINATE, FALSE, each.th32ParentProcessID));
        }
    }
    ::CloseHandle(all);
}

bool ParentProcess::isAlive() const
{
    return m_id == 0 || ::WaitForSingleObject(os::handleOf(m_id), 0) == WAIT_TIMEOUT;
}

void ParentProcess::terminate() const
{
    if (m_id != 0) {
        ::TerminateProcess(os::handleOf(m_id), 255);
    }
}

} // namespace ckptview
