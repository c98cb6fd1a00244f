#pragma once

#include <cstddef>
#include <functional>

namespace ckptview {

/// Threads that wait on the network. They are apart from the pool, which has only one for each core.
constexpr std::size_t kFetchers = 16;

/// Runs `task` on one of them, under the caller's stop token. It must not throw.
void fetchInBackground(std::function<void()> task);
/// Says that libcurl has started. Its TLS library shuts down at exit, and the threads that use it must end
/// first.
void noteCurlStarted();

/// Runs body(0) to body(count - 1) side by side. The first exception stops the others, and is rethrown.
void fetchEach(std::size_t count, const std::function<void(std::size_t)>& body);

} // namespace ckptview
