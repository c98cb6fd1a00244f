#pragma once

#include "core/io/store.h"

#include <cstdint>
#include <functional>
#include <string>

namespace ckptview {

/// The files of a host. Each call is a round trip, but for those that readyToOpen() has answered beforehand.
StorePtr storeOn(const Host& host);

/// Is told before opening a checkpoint fetches much more than an index, as for a compressed file.
void onLargeOpening(std::function<void(const std::string& path, std::uint64_t sizeBytes)> listener);

} // namespace ckptview
