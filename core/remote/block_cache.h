#pragma once

#include "core/io/byte_source.h"

#include <cstdint>
#include <functional>
#include <string>

namespace ckptview {

/// Fetches a range whole, or throws. From any thread.
using RangeFetcher = std::function<std::string(ByteRange)>;

/// The same bytes in few round trips: small reads share a block, hinted neighbours share a request, and a
/// reader that goes straight on finds its next blocks on their way. All such sources share one bounded cache.
/// `head` is what is known of the start.
SourcePtr cachedSource(RangeFetcher fetch, std::uint64_t sizeBytes, std::string head);

} // namespace ckptview
