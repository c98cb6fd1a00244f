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
    return std::ranges::any_of(
        std::initializer_list<const char*>{"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"},
        [](const char* name) {
            const char* value = std::getenv(name);
            return value != nullptr && *value != 0;
        });
}

unsigned usableCores()
{
    cpu_set_t cores;
    const bool known = ::sched_getaffinity(0, sizeof cores, &cores) == 0;
    return std::max(
        1U, known ? static_cast<unsigned>(CPU_COUNT(&cores)) : std::thread::hardware_concurrency());
}

void surviveFileSizeLimit()
{
    std::signal(SIGXFSZ, SIG_IGN);
}

} // namespace ckptview
