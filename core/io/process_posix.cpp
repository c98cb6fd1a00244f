#include "core/io/process.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>

namespace ckptview {

bool standardErrorIsTerminal()
{
    return ::isatty(STDERR_FILENO) != 0;
}

bool hasDisplay()
{
#ifdef __APPLE__
    return true;
#else
    return std::ranges::any_of(
        std::initializer_list<const char*>{"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"},
        [](const char* name) {
            const char* value = std::getenv(name);
            return value != nullptr && *value != 0;
        });
#endif
}

unsigned usableCores()
{
#ifdef __linux__
    if (cpu_set_t cores; ::sched_getaffinity(0, sizeof cores, &cores) == 0) {
        return std::max(1U, static_cast<unsigned>(CPU_COUNT(&cores)));
    }
#endif
    return std::max(1U, std::thread::hardware_concurrency());
}

void prepareProcess()
{
    std::signal(SIGXFSZ, SIG_IGN);
}

} // namespace ckptview
