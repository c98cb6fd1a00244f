#pragma once

#include "core/io/store.h"

#include <atomic>
#include <functional>

namespace ckptview::test {

/// The calls that would each be a round trip to another machine.
struct StoreCalls {
    std::atomic<std::uint64_t> lists = 0;
    /// Checks that an open file is unchanged count too.
    std::atomic<std::uint64_t> stats = 0;
    std::atomic<std::uint64_t> opens = 0;
    std::atomic<std::uint64_t> reads = 0;
    std::atomic<std::uint64_t> readBytes = 0;
    /// Runs before each call, on its thread, and may throw in its place.
    std::function<void()> before = [] { };
};

/// A path on the local disk, through a store that counts into `calls`, which must outlive it.
Location countedLocation(const std::string& path, StoreCalls& calls);

} // namespace ckptview::test
