#include "core/io/process.h"
#include "core/io/support_windows.h"

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace ckptview {

bool standardErrorIsTerminal()
{
    DWORD mode = 0;
    return ::GetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), &mode)
        && (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

bool hasDisplay()
{
    return true;
}

unsigned usableCores()
{
    return std::max(1U, std::thread::hardware_concurrency());
}

void yieldToMainThread()
{
    // Windows boosts a window's thread by itself.
}

void reuseLargeBlocks()
{
    // The system's heap has no such setting.
}

// The manifest in packaging/windows makes the arguments and the environment UTF-8.
void prepareProcess()
{
    // The window has no console of its own, and says what is wrong with its arguments in the one that started
    // it.
    if (::GetStdHandle(STD_ERROR_HANDLE) == nullptr && ::AttachConsole(ATTACH_PARENT_PROCESS)) {
        std::freopen("CONOUT$", "w", stderr);
    }
    for (auto* stream : {stdin, stdout, stderr}) {
        if (::_fileno(stream) >= 0) {
            ::_setmode(::_fileno(stream), _O_BINARY);
        }
    }
    static const auto codePage = ::GetConsoleOutputCP();
    if (::SetConsoleOutputCP(CP_UTF8)) {
        std::atexit([] {
            std::fflush(nullptr);
            ::SetConsoleOutputCP(codePage);
        });
    }
    if (DWORD mode = 0; ::GetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), &mode)) {
        ::SetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
    // The hub's token and AWS's keys are in the profile.
    if (const wchar_t* profile = ::_wgetenv(L"USERPROFILE");
        profile != nullptr && std::getenv("HOME") == nullptr) {
        ::_putenv_s("HOME", os::fromWide(profile).c_str());
    }
}

} // namespace ckptview
