#pragma once

#include "core/model/array.h"

#include <array>
#include <cstdint>
#include <vector>

namespace ckptview {

/// The L2 norms of a tensor's slices along its first axis (rows) and its second (columns).
struct ChannelNorms {
    /// NaN where a slice holds NaN or infinity.
    std::array<std::vector<double>, 2> byAxis;
};

/// More than this on either axis is refused, so that memory stays bounded.
constexpr std::uint64_t kMostChannels = 4 << 20;

/// Of `array`, less `subtracted` if there is one. It must have two axes or more.
ChannelNorms channelNormsOf(const Array& array, const Array* subtracted);

/// What stands out among one axis's norms.
struct ChannelSummary {
    double median = 0;
    std::size_t largestAt = 0;
    std::size_t zeros = 0;
    /// Not zero, but under a thousandth of the median.
    std::size_t faint = 0;
    std::size_t nonFinite = 0;
};

ChannelSummary summaryOf(const std::vector<double>& norms);

} // namespace ckptview
