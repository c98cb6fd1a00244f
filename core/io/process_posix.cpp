#include "core/io/process.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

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

void yieldToMainThread()
{
    // Only Linux has a nice value for each thread. macOS favours a window's thread by itself.
#ifdef __linux__
    constexpr int kNicer = 10;
    ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, static_cast<id_t>(::getpid())) + kNicer);
#endif
}

void reuseLargeBlocks()
{
#ifdef __GLIBC__
    // The limits that glibc moves towards by itself, but only after it has unmapped such a block.
    ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
    ::mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

void prepareProcess()
{
    std::signal(SIGXFSZ, SIG_IGN);
}

} // namespace ckptview
