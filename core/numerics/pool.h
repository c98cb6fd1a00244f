#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace ckptview {

/// Most urgent first.
enum class Priority : std::uint8_t { Inspector, Scan, Run };

/// Sets the priority of the work that this thread gives to the pool from now on.
void setThreadPriority(Priority priority);

/// Runs body(0) to body(count - 1) on the one pool, and returns when they are done. Between items
/// the pool turns to more urgent work. The first exception, or a cancel, ends it and is rethrown.
/// Called from inside the pool it runs in place, so no task ever waits on another.
void forEach(std::size_t count, const std::function<void(std::size_t)>& body);

/// Written by workers, read by whoever shows it.
struct Progress {
    std::atomic<std::uint64_t> done = 0;
    std::atomic<std::uint64_t> total = 0;

    double fraction() const
    {
        return total == 0 ? 0 : static_cast<double>(done) / static_cast<double>(total);
    }
};

} // namespace ckptview
